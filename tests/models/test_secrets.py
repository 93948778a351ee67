import base64
import random
import string

import pytest

from reflexion_engine.hiding.redactor import Redactor
from reflexion_engine.records import Task
from reflexion_engine.reporting.project_secrets import redactor_for
from reflexion_sandbox.guest.reporting.values import describe, describe_names
from reflexion_sandbox.secrets import clip
from reflexion_sandbox.variables import visible_variables

# `§` stands for the secret. Here any password is hidden, even a plain word.
SURE = r"""
PASSWORD = "§"
db_password: str = '§'
password: Optional[str] = "§"
password: str | None = "§"
def connect(host, password: str = "§", port=1):
connect(host="db", passwd="§", port=5432)
self.clientSecret = b"§"
config["api_key"] = "§"
{'db_password': '§', 'user': 'shop'}
'{\"password\": \"§\"}'
pw = os.environ.get("DB_PASSWORD", "§")
value = os.getenv("DB_PASSWORD", default="§")
value = os.environ.get("DB_PASSWORD") or "§"
password = os.environ.get("DB", "§")
password = given or "§"
password = "" if debug else "§"
secret: SecretStr = Field(default="§")
value = SecretStr("§")
monkeypatch.setenv("API_KEY", "§")
parser.add_argument("--password", default="§")
run(["tool", "--password", "§"])
user.set_password("§")
assert password == "§"
API_KEYS = ["§"]
PASSWORD = (⏎    "§"⏎)
PASSWORD = '''§'''
auth = ("shop", "§")
get(url, auth=HTTPBasicAuth(user, "§"))
user, password = "shop", "§"
password, user = ("§", "shop")
smtp.login("shop", "§")
dsn = "host=db user=shop password=§"
"Server=db;Uid=shop;Pwd=§;Port=1"
url = "https://pay.example.invalid/v1?api_key=§&page=2"
postgres://app:§@localhost/db
redis://:§@cache
DB_PASSWORD=§
export PGPASSWORD=§
  password: §
  password: "§"
- name: DB_PASSWORD⏎  value: "§"
<password>§</password>
<add key="ApiKey" value="§"/>
CREATE USER shop WITH PASSWORD '§';
CREATE USER shop IDENTIFIED BY '§';
curl -u shop:§ localhost
mysql -u root -p§ shop
tool --password=§
machine db login shop password §
Config(user='shop', password='§')
"""
# Here it must look like one.
RANDOM = r"""
token = "§"
STRIPE_KEY = "§"
headers = {"Authorization": "Bearer §"}
headers = {"Authorization": "Token §"}
Authorization: Basic §
X-Api-Key: §
[("X-Auth-Token", "§")]
{"Cookie": "theme=dark; id=§"}
Set-Cookie: sessionid=§; Path=/
https://files.example.invalid/a?sig=§&v=1
https://§@git.example.invalid/a.git
https://hooks.slack.com/services/T0/B0/§
password = §
tool --token §
the password is §
signing_key = bytes.fromhex("§")
credentials = {"user": "shop", "value": "§"}
password: |⏎  §
passwords:⏎  - §
jwt.encode(payload, "§", algorithm="HS256")
connect("localhost", "root", "§", "shop")
value was ghp_§
value was sk-§
"""
INNOCENT = r"""
token = "variable_begin"
password = read_password(user1)
connect(password=password, token=self.token)
password = settings.DB_PASSWORD
password = form["password"]
password = request.form.get("pass_field")
password: str
password: SecretStr
def login(user: str, password: str) -> bool:
sort_key = "name"
fields = ["password", "username"]
PASSWORD_FIELD = "user_pw"
API_KEY_ENV = "SHOP_API_KEY"
password = getpass("Password: ")
errors = {"password": "This field is required."}
url = f"postgres://{user}:{password}@{host}/db"
dsn = "password=" + password + " host=" + host
dsn = "user=%s password=%s" % (user, password)
password: ${DB_PASSWORD}
private_key = "/etc/keys/shop.pem"
digest = "9f86d081884c7d659a2feaa0c55ad015"
if not password:⏎    raise_missing_field
max_tokens = 100000
ACCESS_TOKEN_EXPIRE_SECONDS=360000
if not password: return None
marker = "-----BEGIN PRIVATE KEY-----"⏎total = price * count⏎end = "-----END PRIVATE KEY-----"
"""


def forms(table):
    return [line.replace("⏎", "\n") for line in table.strip("\n").split("\n")]


def generated(chance):
    alphabet = chance.choice([string.ascii_letters + string.digits, "0123456789abcdef"])
    return "".join(chance.choices(alphabet, k=chance.randint(24, 60)))


def leaks(secret, text, size=6):
    return any(secret[at : at + size] in text for at in range(len(secret) - size + 1))


def test_the_secret_alone_is_hidden_however_it_is_written():
    cases = [(form, secret) for form in forms(SURE) for secret in ("swordfish", "Tr0ub4dor!3")]
    cases += [(form, "Zq81vLx0Tr7aK3m9Pw2e") for form in forms(SURE) + forms(RANDOM)]
    wrong = {}
    for form, secret in cases:
        hidden = Redactor().hide(form.replace("§", secret))
        expected = form.replace("ghp_", "").replace("sk-", "").replace("T0/B0/", "")
        if hidden != expected.replace("§", "[secret-1]"):
            wrong[form, secret] = hidden
    assert not wrong


@pytest.mark.parametrize("path", [None, "shop.py"])
def test_ordinary_code_is_left_alone(path):
    assert [Redactor().hide(code, path) for code in forms(INNOCENT)] == forms(INNOCENT)


@pytest.mark.parametrize(
    ("form", "secret"),
    [
        ("SECRET_KEY = '§'", "django-insecure-#k(2x@!b$7^q=%w_z+9m&f)0r*e{1}t"),
        ('password = "§"', "Winter is coming"),
        ('password = "§"', 'a \\"quoted\\" one'),
        ("postgres://app:§@db/shop", "p@ss"),
        ("postgres://app:§@db/shop", "ab/cd+ef="),
        ('def get_password():\n    return "§"', "Zq81vLx0Tr7a"),
        ('assert "§" == password', "Zq81vLx0Tr7a"),
    ],
)
def test_awkward_secrets(form, secret):
    assert Redactor().hide(form.replace("§", secret)) == form.replace("§", "[secret-1]")


def test_the_kind_of_file_tells_a_value_from_a_variable():
    assert Redactor().hide("password = chosen", "shop.ini") == "password = [secret-1]"
    assert Redactor().hide("password = chosen2", "shop.py") == "password = chosen2"


@pytest.mark.parametrize("joint", ["\n", "\r\n", "\\n", '\\n"\n    "', "\n+", "\n  "])
def test_a_private_key_goes_line_by_line(joint):
    body = base64.encodebytes(random.Random(1).randbytes(400)).decode().split()
    lines = ["-----BEGIN RSA PRIVATE KEY-----", *body, "-----END RSA PRIVATE KEY-----"]
    text = f'pem = "{joint.join(lines)}"\nreturn total\n'
    redactor = Redactor()
    hidden = redactor.hide(text)
    assert not any(leaks(line, hidden) for line in body)
    assert hidden.count("\n") == text.count("\n") and hidden.endswith("return total\n")
    assert redactor.restore(hidden) == text
    assert not any(leaks(line, Redactor().hide(clip(text, 300))) for line in body)


def test_a_known_secret_is_hidden_without_its_name_and_in_pieces(monkeypatch):
    monkeypatch.setenv("SHOP_DB", "postgres://shop:Mk29xQp7Lw4z@db/shop")
    redactor = Redactor()
    assert redactor.hide_value("token", "'Zq81vLx0Tr7aK3m9'") == "'[secret-1]'"
    assert redactor.hide("sent Zq81vLx0Tr7aK3m9, Mk29xQp7Lw4z") == "sent [secret-1], [secret-2]"
    assert redactor.hide("assert 'Zq81v...aK3m9' == 1") == "assert '[secret-3]...[secret-4]' == 1"


def test_secrets_of_config_files_and_of_shortened_values_are_known(tmp_path):
    (tmp_path / ".env").write_bytes("DB_PASSWORD=hunter22\r\n".encode("utf-16"))
    redactor = redactor_for(Task(tmp_path))
    settings = {"padding": "x" * 300, "api_key": "Zq81vLx0Tr7a", "more": "y" * 300}
    redactor.learn(describe_names({"settings": settings})["settings"])
    assert redactor.hide("got hunter22 Zq81vLx0Tr7a") == "got [secret-1] [secret-2]"


def test_a_login_is_withheld_from_tests_however_plain_its_password():
    variables = {"DB": "postgres://shop:pw@db", "PG": "user=a password=password", "PWD": "/a/B3x9"}
    assert list(visible_variables(variables, ())) == ["PWD"]


def test_a_password_that_is_a_word_erases_no_code():
    text = 'password = "orders"\nfor order in orders: pass'
    assert Redactor().hide(text) == 'password = "[secret-1]"\nfor order in orders: pass'


@pytest.mark.parametrize(
    "piece", ["password", 'token="', "://a:", "key=(", "-----BEGIN PRIVATE KEY-----"]
)
def test_a_long_monotonous_text_is_coped_with(piece):
    redactor = Redactor()
    assert redactor.restore(redactor.hide(piece * 1000)) == piece * 1000


def test_text_that_looks_like_a_placeholder_survives():
    text = 'mask = "[secret-1]"\npassword = "swordfish"'
    redactor = Redactor()
    assert redactor.restore(redactor.hide(text)) == text


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(4))
def test_no_piece_escapes_and_nothing_else_changes(seed):
    chance = random.Random(seed)
    for _ in range(50):
        secrets = [generated(chance) for _ in range(4)]
        code = chance.sample(forms(INNOCENT), 5)
        lines = code + [chance.choice(forms(SURE + RANDOM[1:])).replace("§", s) for s in secrets]
        chance.shuffle(lines)
        text = chance.choice(["\n", "\r\n"]).join(lines)
        redactor = Redactor()
        hidden = redactor.hide(text)
        assert redactor.restore(hidden) == text and redactor.hide(hidden) == hidden
        assert hidden.count("\n") == text.count("\n") and all(line in hidden for line in code)
        limit = chance.randint(20, len(text))
        twice = clip(clip(text, limit), chance.randint(20, limit))
        value = describe({"padding": "x " * chance.randint(0, 90), "api_key": secrets[0]}, limit)
        assert len(twice) <= limit
        for sent in (hidden, Redactor().hide(twice), Redactor().hide(value)):
            assert not any(leaks(secret, sent, 8) for secret in secrets), text


def test_a_plain_number_is_hidden_only_if_it_is_a_secret_itself():
    redactor = Redactor()
    redactor.remember(["sk-1234567890123456", "5678abcdEFGH1234zz", "4829173650128844"])
    plain = "assert 1234567890123456 == 99995678...0\n- 5678"
    assert redactor.hide(plain) == plain
    assert redactor.hide("'sk-1234...3456', 4829173...8844").count("[secret-") == 4
