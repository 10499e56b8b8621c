"""These are the admin's pages: users, repositories and the usage dashboard."""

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
from codekeeper.web.framework.lookups import visited_repo
from codekeeper.web.framework.pages import Pages
from codekeeper.web.framework.progress import with_progress
from codekeeper.web.framework.visit import Visit
from codekeeper.web.pages.files import zip_of
from codekeeper.web.render.addresses import repo_slug

DEFAULT_PERIOD = "7d"

pages = Pages("admins")


@pages.get("/admin/users")
def users_page(visit: Visit) -> Response:
    """List every user, with the forms that add, disable and enable one."""
    return visit.render("admin_users.html", users=accounts.users(visit.actor), link=None)


@pages.post("/admin/users")
def add_user(visit: Visit, form: Form) -> Response:
    """Add a user, and show the link with which they first sign in."""
    user = accounts.add_user(visit.actor, form["name"].strip(), is_admin="admin" in form)
    return _with_link(visit, user.name)


@pages.post("/admin/users/link")
def sign_in_link(visit: Visit, form: Form) -> Response:
    """Show a new link that signs a user in without a password."""
    return _with_link(visit, form["user"])


@pages.post("/admin/users/disable")
def disable(visit: Visit, form: Form) -> Response:
    """Shut a user out, and keep what they have stored."""
    accounts.disable_user(visit.actor, form["user"])
    return visit.redirect("/admin/users", "Disabled the user. Their files and notes stay in the store.")


@pages.post("/admin/users/enable")
def enable(visit: Visit, form: Form) -> Response:
    """Let a disabled user sign in again."""
    accounts.enable_user(visit.actor, form["user"])
    return visit.redirect("/admin/users", "Enabled the user. They sign in anew, and need new tokens.")


@pages.get("/admin/users/export")
def export(visit: Visit) -> Response:
    """Send the export of the named user, or else the admin's own, as a ZIP file."""
    return zip_of(exporter(visit.actor, visit.query["user"] or visit.actor.user.name))


@pages.get("/admin/mcp")
def dashboard(visit: Visit) -> Response:
    """Show how the tools were used in the chosen period."""
    chosen = visit.query["period"]
    if chosen not in PERIODS:
        chosen = DEFAULT_PERIOD
    report = usage.report(visit.actor, PERIODS[chosen])
    top = _axis_top(max(span.calls for span in report.over_time))
    return visit.render("dashboard.html", periods=PERIODS, chosen=chosen, report=report, top=top)


def _with_link(visit: Visit, name: str) -> Response:
    holder, url = sign_in.issue_link(visit.actor, visit.origin, name)
    link = {"url": url, "holder": holder, "minutes": limits.SIGN_IN_LINK_SECONDS // 60}
    return visit.render("admin_users.html", users=accounts.users(visit.actor), link=link)


def _axis_top(most: int) -> int:
    """Return the top of a chart's axis: a round number of at least `most`, whose half is whole too."""
    power: int = 10 ** (len(str(most)) - 1)
    return next(step * power for step in (2, 4, 6, 8, 10) if step * power >= most)


@pages.get("/admin/repos")
def overview(visit: Visit) -> Response:
    """List every mirrored repository, with the form that adds one."""
    return visit.render("admin_repos.html", repos=_admin(visit).overview())


@pages.post("/admin/repos")
def add(visit: Visit, form: Form) -> Response:
    """Mirror a new repository, and show the progress of its clone."""
    admin = _admin(visit)
    name = form["name"].strip()

    def clone(progress: Progress) -> None:
        admin.add(name, form["url"].strip(), progress=progress)

    return with_progress(
        visit, form, clone, title="Cloning", done="Added the repository.", then=_url(name), back="/admin/repos"
    )


@pages.get("/admin/repos/{repo}")
def manage(visit: Visit) -> Response:
    """Show one repository's settings, whom it is shared with, and what it hides."""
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
    """Fetch from a repository's origin now, and show the progress."""
    admin = _admin(visit)
    name = visited_repo(visit).name

    def fetch(progress: Progress) -> None:
        status = admin.sync(name, progress)
        if status.state != "ok":
            raise Refusal("sync_failed", f"The sync failed, and the mirror stays as it was. {status.error}")

    return with_progress(visit, form, fetch, title="Syncing", done="Synced.", then=_url(name), back=_url(name))


@pages.post("/admin/repos/{repo}/share")
def share(visit: Visit, form: Form) -> Response:
    """Share a repository with a user, or with `stop`, end that."""
    name = visited_repo(visit).name
    shared = "stop" not in form
    _admin(visit).share(name, [form["user"]], shared=shared)
    if shared:
        return visit.redirect(_url(name), "Shared the repository.")
    return visit.redirect(_url(name), "Stopped sharing it with that user.")


@pages.post("/admin/repos/{repo}/change")
def change(visit: Visit, form: Form) -> Response:
    """Change a repository's settings. Each of the page's forms sends its own field alone."""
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
    """Remove a repository's mirror, and leave its origin as it is."""
    _admin(visit).remove(visited_repo(visit).name)
    return visit.redirect("/admin/repos", "Removed the repository. Its origin was not touched.")


def _admin(visit: Visit) -> RepoAdmin:
    return RepoAdmin(visit.actor)


def _url(name: str) -> str:
    return f"/admin/repos/{repo_slug(name)}"
