"""The greeter as a plain ASGI app. It needs uvicorn and pyjwt[crypto]. Run it with `uvicorn asgi:app --port 9000`."""

import asyncio
import json
import os
import urllib.request
import uuid

import jwt

AGENT_URL = os.environ.get("AGENT_URL", "http://127.0.0.1:8787")

# Cloudflare's default rules refuse urllib's own User-Agent.
opener = urllib.request.build_opener()
opener.addheaders = [("User-Agent", "greeter/1.0")]
urllib.request.install_opener(opener)
keys = jwt.PyJWKClient(AGENT_URL + "/.well-known/jwks.json")


def verify_caller(token: str) -> dict:
    """Gives the token's claims, or raises a PyJWTError."""
    if jwt.get_unverified_header(token).get("typ") != "cardseal-caller+jwt":
        raise jwt.InvalidTokenError("not a caller token")
    key = keys.get_signing_key_from_jwt(token).key
    algorithms = ["ES256", "EdDSA", "RS256"]
    return jwt.decode(token, key, algorithms=algorithms, audience=AGENT_URL, options={"require": ["exp", "sub"]})


def answer(skill: str, caller: dict) -> str:
    # A message names no skill, so the agent works out which one is meant, and checks that.
    if skill not in caller["skills"]:
        return "That skill is not on your card."
    return f"HELLO, {caller['sub'].upper()}!" if skill == "shout" else f"Hello, {caller['sub']}."


def reply_to(request: dict, caller: dict) -> dict:
    if request["method"] == "GetTask":
        return {"error": {"code": -32001, "message": "Task not found"}}
    if request["method"] != "SendMessage":
        return {"error": {"code": -32601, "message": "Method not found"}}
    text = answer(request["params"]["message"]["parts"][0].get("text"), caller)
    return {"result": {"message": {"messageId": str(uuid.uuid4()), "role": "ROLE_AGENT", "parts": [{"text": text}]}}}


async def app(scope, receive, send):
    async def respond(status: int, body: dict):
        await send({"type": "http.response.start", "status": status, "headers": [(b"content-type", b"application/json")]})
        await send({"type": "http.response.body", "body": json.dumps(body).encode()})

    if scope["type"] != "http":
        return
    if (scope["method"], scope["path"]) != ("POST", "/a2a"):
        return await respond(404, {"error": "Not found"})
    try:
        token = dict(scope["headers"]).get(b"cardseal-caller", b"").decode("latin-1")
        caller = await asyncio.to_thread(verify_caller, token)
    except jwt.PyJWTError as error:
        return await respond(401, {"error": str(error)})

    body, event = b"", {"more_body": True}
    while event.get("more_body"):
        event = await receive()
        body += event.get("body", b"")
    request = json.loads(body)
    await respond(200, {"jsonrpc": "2.0", "id": request.get("id"), **reply_to(request, caller)})
