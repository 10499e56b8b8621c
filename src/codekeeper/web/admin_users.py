"""Adding and disabling users, and letting them in."""

from starlette.responses import Response

from codekeeper import limits
from codekeeper.auth.sessions import issue_link
from codekeeper.refusal import Refusal
from codekeeper.store import accounts
from codekeeper.store.accounts import User
from codekeeper.web.errors import form_page
from codekeeper.web.forms import Form
from codekeeper.web.pages import Pages
from codekeeper.web.visit import Visit

pages = Pages("admins")


@pages.get("/admin/users")
def users_page(visit: Visit) -> Response:
    return visit.render("admin_users.html", users=_users(visit), form=Form([]), link=None)


@pages.post("/admin/users")
def add_user(visit: Visit, form: Form) -> Response:
    try:
        with visit.runtime.store.transaction() as connection:
            added = accounts.add_user(connection, form["name"].strip(), is_admin="admin" in form)
    except Refusal as refusal:
        return form_page(visit, refusal, "admin_users.html", users=_users(visit), form=form, link=None)
    return _with_link(visit, added)


@pages.post("/admin/users/link")
def sign_in_link(visit: Visit, form: Form) -> Response:
    with visit.runtime.store.connect() as connection:
        holder = accounts.active_user(connection, form["user"])
    return _with_link(visit, holder)


@pages.post("/admin/users/disable")
def disable(visit: Visit, form: Form) -> Response:
    with visit.runtime.store.transaction() as connection:
        accounts.disable_unless_last_admin(connection, form["user"])
    return visit.redirect("/admin/users", "Disabled the user. Their files and notes stay in the store.")


def _with_link(visit: Visit, holder: User) -> Response:
    url = issue_link(visit.runtime.store, holder, visit.origin)
    link = {"url": url, "holder": holder, "minutes": limits.SIGN_IN_LINK_SECONDS // 60}
    return visit.render("admin_users.html", users=_users(visit), form=Form([]), link=link)


def _users(visit: Visit) -> list[User]:
    with visit.runtime.store.connect() as connection:
        return accounts.list_users(connection)
