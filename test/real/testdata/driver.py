"""Runs statements on one connection of an unmodified Python client, for python_test.go.

The argument is the connection's options as JSON. Each input line is a JSON object:
{"sql": ...} runs a statement in the background, and {"cancel": true} cancels it.
A statement may have "parameters", and "fetch", the number of rows after which to stop reading.
Each gets one line of JSON in answer.
"""

import json
import sys
import threading
from urllib.parse import urlsplit

options = json.loads(sys.argv[1])
url = urlsplit(options["url"])
user = options["user"]
password = options.get("password")
verify = options.get("ca_file", True)
headers = options.get("headers", {})
common = {key: options[key] for key in ("catalog", "schema", "source", "max_attempts") if key in options}
common.update(host=url.hostname, port=url.port)
encode = json.JSONEncoder(default=repr, ensure_ascii=False).encode
output = threading.Lock()


def connect_presto():
    import prestodb

    auth = password and prestodb.auth.BasicAuthentication(user, password)
    connection = prestodb.dbapi.connect(user=user, http_scheme=url.scheme, http_headers=headers, auth=auth, **common)
    connection._http_session.verify = verify  # The client has no option for this.
    return connection


def connect_trino():
    import trino

    auth = password and trino.auth.BasicAuthentication(user, password)
    return trino.dbapi.connect(user=user, http_scheme=url.scheme, http_headers=headers, auth=auth, verify=verify, **common)


def connect_pyhive():
    import requests
    from pyhive import presto

    session = None  # Without one, every request has its own connection.
    if headers:
        session = requests.Session()
        session.headers.update(headers)
    extra = {"requests_session": session, "requests_kwargs": {"verify": verify}}
    return presto.connect(username=user, password=password, protocol=url.scheme, **extra, **common)


def run(cursor, command):
    cursor.execute(command["sql"], command.get("parameters"))
    fetched = [cursor.fetchone() for _ in range(command["fetch"])] if "fetch" in command else cursor.fetchall()
    rows = [encode(row) for row in fetched]
    return {"columns": [f"{column[0]} {column[1]}" for column in cursor.description or []], "rows": rows}


def answer(kind, action, *args):
    try:
        result = action(*args) or {}
    except Exception as error:
        result = {"error": f"{type(error).__name__}: {error}"}
    with output:
        print(json.dumps({"kind": kind, **result}), flush=True)


connection = {
    "presto-python-client": connect_presto,
    "trino-python-client": connect_trino,
    "pyhive": connect_pyhive,
}[options["client"]]()
cursor = connection.cursor()
for line in sys.stdin:
    command = json.loads(line)
    if "sql" in command:
        if not options.get("one_cursor"):
            cursor = connection.cursor()
        threading.Thread(target=answer, args=("result", run, cursor, command), daemon=True).start()
    else:
        answer("cancel", cursor.cancel)
