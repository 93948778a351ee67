"""Git checkouts of a small shop, and environments for them."""

import subprocess
import sysconfig
import venv

SHOP = "def discounted(price, percent):\n    return price - price * percent / 100\n"
BROKEN_SHOP = SHOP.replace("price - ", "price + ")
TEST = "from shop import discounted\n\n\ndef test_sale():\n    assert discounted(200, 15) == 170\n"
PYTEST_SECTION = '[tool.pytest.ini_options]\npythonpath = ["."]\n'


def git(root, *arguments, check=True):
    who = ("-c", "user.name=t", "-c", "user.email=t@example.invalid")
    command = ["git", *who, *map(str, arguments)]
    return subprocess.run(command, cwd=root, capture_output=True, text=True, check=check)


def write(root, files):
    for path, text in files.items():
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_text(text)
    return root


def checkout(root, files):
    write(root, {".gitignore": ".venv/\n__pycache__/\n", **files})
    git(root, "init", "-q")
    git(root, "add", "-A")
    git(root, "commit", "-qm", "start")
    return root


def shop_in(folder):
    files = {"pyproject.toml": PYTEST_SECTION, "shop.py": SHOP, "test_shop.py": TEST}
    return {f"{folder}/{name}": text for name, text in files.items()}


def environment(folder):
    """A virtualenv that borrows our pytest. Returns its site-packages."""
    venv.create(folder, symlinks=True)
    site = next(folder.glob("lib/py*/site-packages"))
    (site / "borrowed.pth").write_text(sysconfig.get_path("purelib") + "\n")
    return site
