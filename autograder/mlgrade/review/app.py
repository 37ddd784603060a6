"""The web application: who may use it, what a page may do, and how errors are told."""

import hmac

import filelock
from flask import Flask, Response, make_response, redirect, render_template, request
from werkzeug.exceptions import Forbidden, HTTPException
from werkzeug.wrappers import Response as AnyResponse

from mlgrade.batch.table import number_text
from mlgrade.errors import UsageError
from mlgrade.report.text import printable
from mlgrade.review import by_mistake, by_question, settling, showing
from mlgrade.review.class_folder import ClassFolder
from mlgrade.review.web import hides_names, who

# Nothing runs but our own script, and nothing is fetched from elsewhere, whatever gets past the cleaning of HTML.
_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
)
_OUR_SCRIPT = "X-Mlgrade"  # another site cannot make a browser send a header of its choosing


def _told(message: str, status: int) -> Response:
    if _OUR_SCRIPT in request.headers or status in (400, 403):
        return Response(printable(message), status, mimetype="text/plain")
    return make_response(render_template("problem.html", message=message), status)


def make_app(folder: ClassFolder, token: str) -> Flask:
    app = Flask(__name__)
    app.config |= {"TRUSTED_HOSTS": ["127.0.0.1", "localhost"], "MAX_CONTENT_LENGTH": 2**20}
    app.extensions["folder"] = folder
    app.jinja_env.trim_blocks = app.jinja_env.lstrip_blocks = True
    app.jinja_env.filters["number"] = number_text
    app.jinja_env.finalize = lambda value: printable(value) if type(value) is str else value
    app.jinja_env.globals |= {"who": who, "hides_names": hides_names, "folder": folder}
    for module in (by_question, by_mistake, settling, showing):
        app.register_blueprint(module.views)

    @app.before_request
    def admit() -> AnyResponse | None:
        cookie = f"mlgrade-{request.host.rpartition(':')[2]}"  # a browser shares its cookies among ports
        given = request.args.get("token") or request.cookies.get(cookie, "")
        if not hmac.compare_digest(given.encode(errors="replace"), token.encode()):
            raise Forbidden("This page needs its token. Open the address that `mlgrade review` printed.")
        if request.method != "GET" and _OUR_SCRIPT not in request.headers:
            raise Forbidden("Changes are made only from the page itself.")
        if "token" not in request.args:
            return None
        response = redirect("/")
        response.set_cookie(cookie, token, httponly=True, samesite="Lax")
        return response

    @app.after_request
    def confine(response: Response) -> Response:
        response.headers.setdefault("Content-Security-Policy", _POLICY)
        response.headers.setdefault("Cache-Control", "no-store")
        response.headers.update({"X-Content-Type-Options": "nosniff", "Referrer-Policy": "no-referrer"})
        response.headers["Cross-Origin-Resource-Policy"] = "same-origin"
        return response

    app.register_error_handler(HTTPException, lambda error: _told(error.description, error.code))
    app.register_error_handler(UsageError, lambda error: _told(str(error), 422))
    app.register_error_handler(filelock.Timeout, lambda _: _told("The marks are locked by another program.", 503))
    app.register_error_handler(OSError, lambda error: _told(str(error), 503))
    return app
