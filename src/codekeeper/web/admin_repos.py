"""Adding, syncing, sharing, changing and removing repositories."""

from starlette.responses import Response

from codekeeper.git.fetching import Progress
from codekeeper.refusal import Refusal
from codekeeper.services.repo_admin import RepoAdmin
from codekeeper.store.accounts import list_users
from codekeeper.web.addresses import repo_slug
from codekeeper.web.errors import form_page, not_found
from codekeeper.web.forms import Form
from codekeeper.web.pages import Pages
from codekeeper.web.progress import with_progress
from codekeeper.web.rights import visited_repo
from codekeeper.web.visit import Visit

pages = Pages("admins")


@pages.get("/admin/repos")
def overview(visit: Visit) -> Response:
    return visit.render("admin_repos.html", repos=_admin(visit).overview(), form=Form([]))


@pages.post("/admin/repos")
def add(visit: Visit, form: Form) -> Response:
    admin, name = _admin(visit), form["name"].strip()

    def clone(progress: Progress) -> None:
        admin.add(name, form["url"].strip(), progress=progress)

    try:
        return with_progress(
            visit, clone, title="Cloning", done="Added the repository.", then=_url(name), back="/admin/repos"
        )
    except Refusal as refusal:
        return form_page(visit, refusal, "admin_repos.html", repos=admin.overview(), form=form)


@pages.get("/admin/repos/{repo}")
def manage(visit: Visit) -> Response:
    repo = visited_repo(visit)
    shown = next((each for each in _admin(visit).overview() if each.repo.id == repo.id), None)
    if shown is None:
        raise not_found()
    with visit.runtime.store.connect() as connection:
        others = [user for user in list_users(connection) if not user.is_admin and not user.disabled_at]
    candidates = [user.name for user in others if user.name not in shown.shared_with]
    return visit.render("admin_repo.html", shown=shown, repo=shown.repo, candidates=candidates)


@pages.post("/admin/repos/{repo}/sync")
def sync(visit: Visit, form: Form) -> Response:
    admin, name = _admin(visit), visited_repo(visit).name

    def fetch(progress: Progress) -> None:
        status = admin.sync(name, progress)
        if status.state != "ok":
            raise Refusal("sync_failed", f"The sync failed, and the mirror stays as it was. {status.error}")

    return with_progress(visit, fetch, title="Syncing", done="Synced.", then=_url(name), back=_url(name))


@pages.post("/admin/repos/{repo}/share")
def share(visit: Visit, form: Form) -> Response:
    name, shared = visited_repo(visit).name, "stop" not in form
    _admin(visit).share(name, [form["user"]], shared=shared)
    return visit.redirect(_url(name), "Shared the repository." if shared else "Stopped sharing it with that user.")


@pages.post("/admin/repos/{repo}/change")
def change(visit: Visit, form: Form) -> Response:
    """Each of the page's forms sends its own field alone."""
    name = visited_repo(visit).name
    _admin(visit).change(
        name,
        url=form.get("url"),
        docs_folder=form.get("docs_folder"),
        unpublish="unpublish" in form,
        hide=[pattern.strip() for pattern in form.all("hide")],
        unhide=form.all("unhide"),
    )
    return visit.redirect(_url(name), "Saved.")


@pages.post("/admin/repos/{repo}/remove")
def remove(visit: Visit, form: Form) -> Response:
    _admin(visit).remove(visited_repo(visit).name)
    return visit.redirect("/admin/repos", "Removed the repository. Its origin was not touched.")


def _admin(visit: Visit) -> RepoAdmin:
    return RepoAdmin(visit.runtime, visit.caller.user)


def _url(name: str) -> str:
    return f"/admin/repos/{repo_slug(name)}"
