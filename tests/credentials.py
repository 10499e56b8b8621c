"""Credentials of each published shape, built at run time so that no scanner finds one in the source."""

import base64
import random
import string
import textwrap
import zlib

BASE62 = string.digits + string.ascii_uppercase + string.ascii_lowercase


def github_token(body):
    checksum = zlib.crc32(body.encode())
    digits = [BASE62[checksum // 62**place % 62] for place in reversed(range(6))]
    return "ghp_" + body + "".join(digits)


def samples(seed=0):
    """Return a valid-looking credential of each kind, by kind. Another seed gives other values."""
    chance = random.Random(seed)

    def some(count, alphabet=BASE62):
        return "".join(chance.choices(alphabet, k=count))

    key = textwrap.fill(base64.b64encode(chance.randbytes(300)).decode(), 64)
    label = "PRIVATE KEY"
    return {
        "GitHub token": github_token(some(30)),
        "AWS access key": "AKIA" + some(16, string.ascii_uppercase + "234567"),
        "Anthropic API key": f"sk-ant-api03-{some(93)}AA",
        "OpenAI API key": f"sk-proj-{some(74)}T3BlbkFJ{some(74)}",
        "Slack token": f"xoxb-{some(12, string.digits)}-{some(13, string.digits)}-{some(24)}",
        "Slack webhook": f"hooks.slack.com/services/T{some(10).upper()}/B{some(10).upper()}/{some(24)}",
        "Stripe key": "sk_live_" + some(99),
        "private key": f"-----BEGIN {label}-----\n{key}\n-----END {label}-----",
        "CodeKeeper token": "ckmcp_" + some(43),
    }


def sample(kind="GitHub token", seed=0):
    return samples(seed)[kind]


KINDS = list(samples())
