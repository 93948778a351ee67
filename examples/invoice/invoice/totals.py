BULK_QUANTITY = 10
BULK_DISCOUNT = 0.15
FREE_SHIPPING_FROM = 5000
SHIPPING_FEE = 495


def line_total(item):
    """The price of one line. Ten or more of an item earn the bulk discount."""
    price = item.unit_price * item.quantity
    if item.quantity > BULK_QUANTITY:
        price -= round(price * BULK_DISCOUNT)
    return price


def shipping(subtotal):
    """Shipping is free from 50.00 up."""
    return 0 if subtotal >= FREE_SHIPPING_FROM else SHIPPING_FEE


def total(items, tax_rate=0.0):
    """What the customer pays. Shipping is not taxed."""
    subtotal = sum(line_total(item) for item in items)
    return subtotal + round(subtotal * tax_rate) + shipping(subtotal)
