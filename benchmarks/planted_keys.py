"""Made-up secrets in the shapes of real ones. They are drawn at run time, so no scanner finds one here."""

import base64
import json
import string
import textwrap
import uuid
from random import Random
from typing import NamedTuple

ALNUM = string.ascii_letters + string.digits
URL_SAFE, BASE64, HEX = ALNUM + "-_", ALNUM + "+/", "0123456789abcdef"
# Where a key that is known by its shape turns up.
PLACES = ("{}", "export VALUE={}\n", '{{"value": "{}"}}', "Rejected {}.", "first\\n{}\\n", "/v1?x={}&y=1")


class Planted(NamedTuple):
    secret: str
    text: str


def shaped_keys(random: Random) -> dict[str, str]:
    """A key of each kind that its shape gives away."""

    def of(alphabet: str, length: int) -> str:
        return "".join(random.choices(alphabet, k=length))

    def encoded(value: object) -> str:
        return base64.urlsafe_b64encode(json.dumps(value).encode()).decode().rstrip("=")

    digits, openai = string.digits, base64.b64encode(b"OpenAI").decode()
    return {
        "Anthropic": f"sk-ant-api03-{of(URL_SAFE, 93)}AA",
        "Anthropic OAuth": f"sk-ant-oat01-{of(URL_SAFE, 95)}",
        "OpenAI, old": f"sk-{of(ALNUM, 20)}{openai}{of(ALNUM, 20)}",
        "OpenAI project": f"sk-proj-{of(URL_SAFE, 74)}{openai}{of(URL_SAFE, 74)}",
        "OpenRouter": f"sk-or-v1-{of(HEX, 64)}",
        "DeepSeek": f"sk-{of(HEX, 32)}",
        "Google": f"AIza{of(URL_SAFE, 35)}",
        "Google OAuth": f"ya29.{of(URL_SAFE, 160)}",
        "Hugging Face": f"hf_{of(string.ascii_letters, 34)}",
        "Groq": f"gsk_{of(ALNUM, 52)}",
        "xAI": f"xai-{of(ALNUM, 80)}",
        "Replicate": f"r8_{of(ALNUM, 37)}",
        "LangSmith": f"lsv2_pt_{of(HEX, 32)}_{of(HEX, 10)}",
        "AWS key id": f"AKIA{of(string.ascii_uppercase + '234567', 16)}",
        "GitHub": f"ghp_{of(ALNUM, 36)}",
        "GitHub, fine-grained": f"github_pat_{of(ALNUM, 22)}_{of(ALNUM, 59)}",
        "GitLab": f"glpat-{of(URL_SAFE, 20)}",
        "Slack": f"xoxb-{of(digits, 12)}-{of(digits, 13)}-{of(ALNUM, 24)}",
        "Stripe": f"sk_live_{of(ALNUM, 99)}",
        "SendGrid": f"SG.{of(URL_SAFE, 22)}.{of(URL_SAFE, 43)}",
        "Twilio": f"SK{of(HEX, 32)}",
        "Mailchimp": f"{of(HEX, 32)}-us14",
        "Telegram": f"{of(digits, 10)}:AA{of(URL_SAFE, 33)}",
        "Discord": f"M{of(ALNUM, 25)}.{of(URL_SAFE, 6)}.{of(URL_SAFE, 38)}",
        "npm": f"npm_{of(ALNUM, 36)}",
        "PyPI": "pypi-" + f"AgEIcHlwaS5vcmc{of(URL_SAFE, 150)}",
        "JWT": f"{encoded({'alg': 'HS256'})}.{encoded({'sub': of(ALNUM, 12)})}.{of(URL_SAFE, 43)}",
    }


def planted(random: Random) -> dict[str, Planted]:
    """A secret of every kind, in a text."""

    def of(alphabet: str, length: int) -> str:
        return "".join(random.choices(alphabet, k=length))

    body = "\n".join(textwrap.wrap(f"MIIE{of(BASE64, 1600)}==", 64))
    pem = "-----BEGIN {0} KEY-----\n{{}}\n-----END {0} KEY-----\n".format("RSA PRIVATE")
    by_place = {
        "AWS secret key, in a file": (of(BASE64, 40), "aws_secret_access_key = {}"),
        "AWS secret key, in JSON": (of(BASE64, 40), '{{"SecretAccessKey": "{}"}}'),
        "Azure storage": (f"{of(BASE64, 86)}==", "AccountName=store;AccountKey={};EndpointSuffix=net"),
        "Azure OpenAI": (of(HEX, 32), "curl -H 'api-key: {}'"),
        "Mistral": (of(ALNUM, 32), "MISTRAL_API_KEY={}"),
        "Weights & Biases": (of(HEX, 40), "os.environ['WANDB_API_KEY'] = '{}'"),
        "Heroku": (str(uuid.UUID(int=random.getrandbits(128))), "deploy --api-key {} --app x"),
        "bearer header": (of(URL_SAFE, 40), 'curl -H "Authorization: Bearer {}"'),
        "basic header": (
            base64.b64encode(f"me:{of(ALNUM, 14)}".encode()).decode(),
            "Authorization: Basic {}",
        ),
        "password in a URL": (f"{of(ALNUM, 8)}!{of(ALNUM, 6)}", "postgres://app:{}@db.internal:5432/app"),
        "password in a setting": (of(ALNUM, 16), "  password: {}\n"),
        "private key": (body, pem),
        "private key, in JSON": (body.replace("\n", "\\n"), pem.replace("\n", "\\n")),
    }
    by_shape = {kind: (key, random.choice(PLACES)) for kind, key in shaped_keys(random).items()}
    return {kind: Planted(key, place.format(key)) for kind, (key, place) in (by_shape | by_place).items()}


def leaks(secret: str, text: str) -> bool:
    """Whether any 8 characters in a row of the secret are in the text."""
    return any(secret[at : at + 8] in text for at in range(len(secret) - 7))
