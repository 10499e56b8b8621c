"""The admin's pages: users, repositories and the usage dashboard."""

from starlette.responses import Response

from codekeeper import limits
from codekeeper.core import accounts, sign_in, usage
from codekeeper.core.access import exporter
from codekeeper.core.records import Progress
from codekeeper.core.repo_admin import RepoAdmin
from codekeeper.core.usage import PERIODS
from codekeeper.refusal import Refusal
from codekeeper.web.framework.errors import not_found
from codekeeper.web.framework.forms import Form
from codekeeper.web.framework.pages import Pages, visited_repo
from codekeeper.web.framework.progress import with_progress
from codekeeper.web.framework.visit import Visit
from codekeeper.web.pages.files import zip_of
from codekeeper.web.render.addresses import repo_slug

DEFAULT_PERIOD = "7d"

pages = Pages("admins")


@pages.get("/admin/users")
def users_page(visit: Visit) -> Response:
    return visit.render("admin_users.html", users=accounts.users(visit.actor), link=None)


@pages.post("/admin/users")
def add_user(visit: Visit, form: Form) -> Response:
    return _with_link(visit, accounts.add_user(visit.actor, form["name"].strip(), is_admin="admin" in form).name)


@pages.post("/admin/users/link")
def sign_in_link(visit: Visit, form: Form) -> Response:
    return _with_link(visit, form["user"])


@pages.post("/admin/users/disable")
def disable(visit: Visit, form: Form) -> Response:
    accounts.disable_user(visit.actor, form["user"])
    return visit.redirect("/admin/users", "Disabled the user. Their files and notes stay in the store.")


@pages.post("/admin/users/enable")
def enable(visit: Visit, form: Form) -> Response:
    accounts.enable_user(visit.actor, form["user"])
    return visit.redirect("/admin/users", "Enabled the user. They sign in anew, and need new tokens.")


@pages.get("/admin/users/export")
def export(visit: Visit) -> Response:
    return zip_of(exporter(visit.actor, visit.query["user"] or visit.actor.user.name))


@pages.get("/admin/mcp")
def dashboard(visit: Visit) -> Response:
    chosen = visit.query["period"] if visit.query["period"] in PERIODS else DEFAULT_PERIOD
    report = usage.report(visit.actor, PERIODS[chosen])
    top = _axis_top(max(span.calls for span in report.over_time))
    return visit.render("dashboard.html", periods=PERIODS, chosen=chosen, report=report, top=top)


def _with_link(visit: Visit, name: str) -> Response:
    holder, url = sign_in.issue_link(visit.actor, visit.origin, name)
    link = {"url": url, "holder": holder, "minutes": limits.SIGN_IN_LINK_SECONDS // 60}
    return visit.render("admin_users.html", users=accounts.users(visit.actor), link=link)


def _axis_top(most: int) -> int:
    """A round number whose half is whole too."""
    power: int = 10 ** (len(str(most)) - 1)
    return next(step * power for step in (2, 4, 6, 8, 10) if step * power >= most)


@pages.get("/admin/repos")
def overview(visit: Visit) -> Response:
    return visit.render("admin_repos.html", repos=_admin(visit).overview())


@pages.post("/admin/repos")
def add(visit: Visit, form: Form) -> Response:
    admin, name = _admin(visit), form["name"].strip()

    def clone(progress: Progress) -> None:
        admin.add(name, form["url"].strip(), progress=progress)

    return with_progress(
        visit, form, clone, title="Cloning", done="Added the repository.", then=_url(name), back="/admin/repos"
    )


@pages.get("/admin/repos/{repo}")
def manage(visit: Visit) -> Response:
    repo = visited_repo(visit)
    shown = next((each for each in _admin(visit).overview() if each.repo.id == repo.id), None)
    if shown is None:
        raise not_found()
    others = [user for user in accounts.users(visit.actor) if not user.is_admin and not user.disabled_at]
    candidates = [user.name for user in others if user.name not in shown.shared_with]
    return visit.render(
        "admin_repo.html", shown=shown, repo=shown.repo, candidates=candidates, hidden=_admin(visit).hidden(repo)
    )


@pages.post("/admin/repos/{repo}/sync")
def sync(visit: Visit, form: Form) -> Response:
    admin, name = _admin(visit), visited_repo(visit).name

    def fetch(progress: Progress) -> None:
        status = admin.sync(name, progress)
        if status.state != "ok":
            raise Refusal("sync_failed", f"The sync failed, and the mirror stays as it was. {status.error}")

    return with_progress(visit, form, fetch, title="Syncing", done="Synced.", then=_url(name), back=_url(name))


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
        allow=form.all("allow"),
        disallow=form.all("disallow"),
    )
    return visit.redirect(_url(name), "Saved.")


@pages.post("/admin/repos/{repo}/remove")
def remove(visit: Visit, form: Form) -> Response:
    _admin(visit).remove(visited_repo(visit).name)
    return visit.redirect("/admin/repos", "Removed the repository. Its origin was not touched.")


def _admin(visit: Visit) -> RepoAdmin:
    return RepoAdmin(visit.actor)


def _url(name: str) -> str:
    return f"/admin/repos/{repo_slug(name)}"
