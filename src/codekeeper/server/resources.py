"""This module handles resources, prompts and completion: what a person picks in a client, where agents call tools."""

from collections.abc import Callable
from typing import Any

from mcp import MCPError, types
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel import Server

from codekeeper import limits
from codekeeper.answers.budget import Json
from codekeeper.answers.refusals import refusal_answer
from codekeeper.core.actors import Actor
from codekeeper.refusal import Refusal
from codekeeper.server.threads import in_thread
from codekeeper.tools import prompts, resources

# Later versions of the protocol retired this code.
RESOURCE_NOT_FOUND = -32002
LAST_WITH_RESOURCE_NOT_FOUND = "2025-11-25"
# Refusals that no other request would avoid.
_OURS = frozenset({"internal_error", "storage_unavailable", "rate_limited"})


def add_resources_and_prompts(server: Server[Any], actor_of: Callable[[ServerRequestContext[Any, Any]], Actor]) -> None:
    """Give a server its handlers of resources, prompts and completion. Each runs in a thread."""

    def add(method: str, takes: type[types.RequestParams], respond: Callable[[Actor, Any], types.Result]) -> None:
        async def handle(context: ServerRequestContext[Any, Any], params: Any) -> types.Result:
            if getattr(params, "cursor", None):
                raise MCPError(code=types.INVALID_PARAMS, message="This list comes in one page, so no cursor is valid.")
            try:
                return await in_thread(respond, actor_of(context), params)
            except Refusal as refusal:
                raise _error(refusal, getattr(params, "uri", None), context.protocol_version) from None

        server.add_request_handler(method, takes, handle)

    add("resources/list", types.PaginatedRequestParams, _list_resources)
    add("resources/templates/list", types.PaginatedRequestParams, _list_templates)
    add("resources/read", types.ReadResourceRequestParams, _read_resource)
    add("prompts/list", types.PaginatedRequestParams, _list_prompts)
    add("prompts/get", types.GetPromptRequestParams, _get_prompt)
    add("completion/complete", types.CompleteRequestParams, _complete)


def _list_resources(actor: Actor, _: types.PaginatedRequestParams) -> types.Result:
    return types.ListResourcesResult.model_validate({"resources": resources.listed(actor)})


def _list_templates(actor: Actor, _: types.PaginatedRequestParams) -> types.Result:
    return types.ListResourceTemplatesResult.model_validate({"resourceTemplates": resources.templates(actor)})


def _read_resource(actor: Actor, params: types.ReadResourceRequestParams) -> types.Result:
    return types.ReadResourceResult.model_validate({"contents": resources.contents(actor, params.uri)})


def _list_prompts(actor: Actor, _: types.PaginatedRequestParams) -> types.Result:
    declared = [prompt.declaration for prompt in prompts.prompts_for(actor)]
    return types.ListPromptsResult.model_validate({"prompts": declared})


def _get_prompt(actor: Actor, params: types.GetPromptRequestParams) -> types.Result:
    text = types.TextContent(text=prompts.render(actor, params.name, params.arguments or {}))
    return types.GetPromptResult(messages=[types.PromptMessage(role="user", content=text)])


def _complete(actor: Actor, params: types.CompleteRequestParams) -> types.Result:
    match params.ref, params.argument.name:
        case types.PromptReference(name=name), prompts.ARGUMENT:
            prompts.find_prompt(actor, name)
            completion = resources.complete(actor, params.argument.value)
        case types.ResourceTemplateReference(uri=resources.FILE_TEMPLATE), "name":
            completion = resources.complete_template(actor, params.argument.value)
        case _:
            raise Refusal("invalid_arguments", "There is no such template or argument.")
    return types.CompleteResult.model_validate({"completion": completion})


def _error(refusal: Refusal, uri: str | None, protocol_version: str) -> MCPError:
    answer: Json = refusal_answer(refusal, limits.MIN_BUDGET_BYTES // 4)
    if uri and uri.isascii() and len(uri) < limits.NAME_BYTES // 2:
        answer["uri"] = uri
    if refusal.code in _OURS:
        code = types.INTERNAL_ERROR
    elif uri and refusal.code == "not_found" and protocol_version <= LAST_WITH_RESOURCE_NOT_FOUND:
        code = RESOURCE_NOT_FOUND
    else:
        code = types.INVALID_PARAMS
    return MCPError(code=code, message=answer.pop("hint"), data=answer)
