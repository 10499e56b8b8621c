"""A stand-in for Telegram's Bot API on loopback, which enforces its documented limits, and the phones that it serves."""

import itertools
import json
import re
import threading
import time
from collections import Counter, defaultdict

import anyio
from starlette.applications import Starlette
from starlette.responses import JSONResponse, PlainTextResponse, Response
from starlette.routing import Route

from tests.servers import wait_until

TOKEN = "4242:stand-in_SECRET-of-the-bot"
BOT = {"id": 4242, "is_bot": True, "first_name": "Keeper", "username": "keeper_test_bot"}
JSON_FIELDS = ("entities", "caption_entities", "reply_markup", "reply_parameters", "commands", "link_preview_options")
WAIT_SECONDS = 20


class Refused(Exception):
    def __init__(self, status, description, **parameters):
        self.status = status
        self.body = {"ok": False, "error_code": status, "description": description}
        if parameters:
            self.body["parameters"] = parameters


def length(text):
    return len(text.encode("utf-16-le")) // 2


def entity(kind, text, part, **more):
    return {"type": kind, "offset": length(text[: text.index(part)]), "length": length(part), **more}


class BotApi:
    """`second` is how long Telegram's second lasts here. Each limit that the bot breaks is kept in `violations`."""

    def __init__(self, second):
        self.second = second
        self.updates = []
        self.messages = defaultdict(dict)
        # What the bot sent or edited, by chat.
        self.sent = defaultdict(list)
        self.files = {}
        self.toasts = {}
        self.calls = Counter()
        self.violations = []
        self.is_down = False
        # For each method, the refusals that its next calls get.
        self.failures = defaultdict(list)
        self.waiting_polls = 0
        self.conflicts = 0
        self.numbers = itertools.count(100)
        self._lock = threading.Lock()
        self._sent_at = defaultdict(list)
        self._barred_until = defaultdict(float)
        self._latest_poll = None
        routes = [
            Route("/bot{token}/{method}", self._call, methods=["POST"]),
            Route("/file/bot{token}/{id}", self._get),
        ]
        self.app = Starlette(routes=routes)

    def deliver(self, **update):
        with self._lock:
            update["update_id"] = next(self.numbers)
            self.updates.append(json.loads(json.dumps(update)))
        return update

    def wait_until_confirmed(self):
        wait_until(lambda: not self.updates, WAIT_SECONDS)

    async def _get(self, request):
        self.calls["download"] += 1
        if self.is_down or request.path_params["token"] != TOKEN:
            return PlainTextResponse(f"No {request.url}", 502)
        return Response(self.files[request.path_params["id"]])

    async def _call(self, request):
        method = request.path_params["method"]
        self.calls[method] += 1
        async with request.form() as form:
            values = {name: json.loads(value) if name in JSON_FIELDS else value for name, value in form.items()}
            if "document" in values:
                values["document"] = {"file_name": form["document"].filename, "data": await form["document"].read()}
        try:
            if request.path_params["token"] != TOKEN:
                raise Refused(401, "Unauthorized")
            if self.failures[method]:
                failure = self.failures[method].pop(0)
                wait = failure.body.get("parameters", {}).get("retry_after", 0)
                self._barred_until[method] = time.monotonic() + wait
                raise failure
            self._require(time.monotonic() >= self._barred_until[method], "retry_after was not obeyed")
            if method == "getUpdates" and not self.is_down:
                result = await self._poll(request, values)
            if self.is_down:
                # As a proxy's page does, this quotes the address.
                return PlainTextResponse(f"<h1>Bad gateway</h1> {request.url}", 502)
            if method != "getUpdates":
                result = getattr(self, method)(**values)
        except Refused as refused:
            return JSONResponse(refused.body, refused.status)
        return JSONResponse({"ok": True, "result": result})

    async def _poll(self, request, values):
        with self._lock:
            self.updates = [each for each in self.updates if each["update_id"] >= int(values.get("offset", 0))]
        self._latest_poll = request
        self.waiting_polls += 1
        deadline = time.monotonic() + int(values["timeout"])
        try:
            while not (self.updates or self.is_down) and time.monotonic() < deadline:
                await anyio.sleep(0.005)
                if await request.is_disconnected():
                    break
                if self._latest_poll is not request:
                    self.conflicts += 1
                    raise Refused(409, "Conflict: terminated by other getUpdates request")
        finally:
            self.waiting_polls -= 1
        return self.updates[: int(values.get("limit", 100))]

    def getMe(self):
        return BOT

    def setMyCommands(self, commands):
        for each in commands:
            self._require(re.fullmatch(r"[a-z0-9_]{1,32}", each["command"]), "BOT_COMMAND_INVALID")
            self._require(1 <= len(each["description"]) <= 256, "BOT_COMMAND_DESCRIPTION_INVALID")
        return True

    def getFile(self, file_id):
        self._require(len(self.files[file_id]) <= 20_000_000, "file is too big")
        return {"file_id": file_id, "file_unique_id": file_id, "file_path": file_id}

    def answerCallbackQuery(self, callback_query_id, text=""):
        self._require(len(text) <= 200, "MESSAGE_TOO_LONG")
        self.toasts[callback_query_id] = text
        return True

    def sendMessage(self, chat_id, text, entities=(), link_preview_options=None, **options):
        self._check_text(text, entities, 4096)
        return self._post(int(chat_id), {"text": text, "entities": entities}, **options)

    def sendDocument(self, chat_id, document, caption, disable_content_type_detection, caption_entities=(), **options):
        self._check_text(caption, caption_entities, 1024)
        self._require(0 < len(document["data"]) <= 50_000_000, "file must be non-empty and at most 50 MB")
        content = {"caption": caption, "caption_entities": caption_entities}
        return self._post(int(chat_id), content | {"document": self.keep_file(**document)}, **options)

    def editMessageText(self, chat_id, message_id, text, entities=(), reply_markup=None, link_preview_options=None):
        self._check_text(text, entities, 4096)
        self.editMessageReplyMarkup(chat_id, message_id, reply_markup)
        message = self.messages[int(chat_id)][int(message_id)]
        self._require("text" in message, "there is no text in the message to edit")
        message.update(text=text, entities=entities)
        self.sent[int(chat_id)].append(dict(message))
        return message

    def editMessageReplyMarkup(self, chat_id, message_id, reply_markup=None):
        self._check_rate(int(chat_id))
        message = self.messages[int(chat_id)][int(message_id)]
        message.pop("reply_markup", None)
        message.update(self._checked_keyboard(reply_markup))
        return message

    def keep_file(self, data, **facts):
        file_id = f"file{next(self.numbers)}"
        self.files[file_id] = data
        return {"file_id": file_id, "file_unique_id": file_id, "file_size": len(data), **facts}

    def new_message(self, chat, sender, content, replying_to=None):
        message = {"message_id": next(self.numbers), "date": int(time.time()), "chat": chat, "from": sender, **content}
        if replying_to:
            original = self.messages[chat["id"]][replying_to]
            message["reply_to_message"] = {key: original[key] for key in original if key != "reply_to_message"}
        self.messages[chat["id"]][message["message_id"]] = message
        return message

    def _post(self, chat_id, content, reply_markup=None, reply_parameters=None):
        self._check_rate(chat_id)
        content |= self._checked_keyboard(reply_markup)
        chat = next(iter(self.messages[chat_id].values()))["chat"]
        message = self.new_message(chat, BOT, content, (reply_parameters or {}).get("message_id"))
        self.sent[chat_id].append(dict(message))
        return message

    def _check_text(self, text, entities, most):
        self._require(text.strip() and length(text) <= most, "message is empty or too long")
        self._require(len(entities) <= 100, "too many entities")
        self._require(all(0 < each["length"] <= length(text) - each["offset"] for each in entities), "bad entity")

    def _checked_keyboard(self, markup):
        rows = (markup or {}).get("inline_keyboard")
        if not rows:
            return {}
        self._require(sum(map(len, rows)) <= 100 and max(map(len, rows)) <= 8, "too many buttons")
        for button in itertools.chain(*rows):
            self._require(1 <= len(button["callback_data"].encode()) <= 64, "BUTTON_DATA_INVALID")
        return {"reply_markup": markup}

    def _check_rate(self, chat_id):
        moment = time.monotonic()
        for key, most in ((chat_id, 1), ("all", 30)):
            if sum(moment - earlier < self.second for earlier in self._sent_at[key]) >= most:
                self.violations.append("too many messages in a second")
                raise Refused(429, "Too Many Requests: retry after 1", retry_after=1)
            self._sent_at[key].append(moment)

    def _require(self, holds, description):
        if not holds:
            self.violations.append(description)
            raise Refused(400, f"Bad Request: {description}")


class Shown:
    """A message of the bot's, as a phone showed it."""

    def __init__(self, api, message):
        self.message = message
        self.id = message["message_id"]
        self.text = message.get("text") or message["caption"]
        rows = message.get("reply_markup", {}).get("inline_keyboard", [])
        self.buttons = {button["text"]: button["callback_data"] for row in rows for button in row}
        document = message.get("document")
        self.document = document and (document["file_name"], api.files[document["file_id"]])
        units = self.text.encode("utf-16-le")
        entities = message.get("entities") or message.get("caption_entities") or ()
        self.verbatim = [units[2 * each["offset"] :][: 2 * each["length"]].decode("utf-16-le") for each in entities]


class Phone:
    """A person's chat with the bot."""

    def __init__(self, api, account, name="דנה", group=None):
        self.api = api
        self.account = {"id": account, "is_bot": False, "first_name": name}
        self.chat = {"id": account, "type": "private", "first_name": name}
        if group:
            self.chat = {"id": group, "type": "group", "title": "Team"}
        self._seen = len(api.sent[self.chat["id"]])

    @property
    def unread(self):
        return self.api.sent[self.chat["id"]][self._seen :]

    def read(self):
        message = wait_until(lambda: self.unread, WAIT_SECONDS)[0]
        self._seen += 1
        return Shown(self.api, message)

    def send(self, text=None, entities=(), replying_to=None, **content):
        """Telegram marks a command wherever a slash starts a word that is no path."""
        if text:
            commands = re.findall(r"(?<![\w/])/[A-Za-z0-9_]+(?:@\w+)?(?![\w/])", text)
            marked = [*(entity("bot_command", text, command) for command in commands[:1]), *entities]
            content |= (
                {"caption": text, "caption_entities": marked}
                if content.keys() - {"forward_origin"}
                else {"text": text, "entities": marked}
            )
        return self.api.deliver(message=self.api.new_message(self.chat, self.account, content, replying_to))

    def say(self, text=None, entities=(), **content):
        self.send(text, entities, **content)
        return self.read()

    def upload(self, name, data, caption=None):
        return self.say(caption, document=self.api.keep_file(data, file_name=name))

    def tap(self, shown, label):
        """Press a button, also one that the message has lost since. Return the id of the press."""
        (data,) = (data for text, data in shown.buttons.items() if label in text)
        message = shown.message | {"chat": self.chat}
        query = {"id": str(next(self.api.numbers)), "from": self.account, "chat_instance": "1"}
        self.last_press = self.api.deliver(callback_query=query | {"message": message, "data": data})
        return query["id"]

    def press(self, shown, label):
        self.tap(shown, label)
        return self.read()

    def toast(self, shown, label):
        press = self.tap(shown, label)
        wait_until(lambda: press in self.api.toasts, WAIT_SECONDS)
        return self.api.toasts[press]
