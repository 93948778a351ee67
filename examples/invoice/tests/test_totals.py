from invoice.items import Item
from invoice.totals import BULK_QUANTITY, line_total, shipping, total


def test_small_order_pays_full_price():
    assert line_total(Item("pen", 200, quantity=BULK_QUANTITY - 1)) == 1800


def test_ten_items_earn_the_discount():
    assert line_total(Item("pen", 200, quantity=10)) == 1700


def test_large_order_earns_the_discount():
    assert line_total(Item("pad", 350, quantity=40)) == 11900


def test_shipping_is_free_from_fifty():
    assert shipping(4999) == 495
    assert shipping(5000) == 0


def test_total_adds_tax_and_shipping():
    order = [Item("pen", 200, quantity=2), Item("pad", 350)]
    assert total(order, tax_rate=0.2) == 1395
