"""A stand-in for your application, which `ci.yml` audits."""


def reply(ticket: str) -> str:
    at_fault = any(sign in ticket for sign in ("cracked", "charged twice", "missing", "never got"))
    return "Your refund is approved." if at_fault else "A colleague will look at this."
