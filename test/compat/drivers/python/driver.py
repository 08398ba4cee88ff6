"""Drives the Python client that the argument names. driver_test.go has the protocol."""

import os
import sys
import threading
from urllib.parse import urlsplit


class Job:
    def __init__(self, fields):
        url, self.user, self.password, self.ca_file, session, *self.statements = fields
        self.url = urlsplit(url)
        self.address = {"host": self.url.hostname, "port": self.url.port}
        self.headers = {"X-Gateway-Session": session} if session else {}
        self.cursor = None

    def run(self, connection, statements):
        self.cursor = connection.cursor()
        for sql in statements:
            self.cursor.execute(sql)
            rows = self.cursor.fetchall()
        return rows

    def run_dbapi(self, library, connect):
        """A transaction is begun by the isolation level, and ended by the connection."""
        if self.statements[0] != "START TRANSACTION":
            return self.run(connect(library.transaction.IsolationLevel.AUTOCOMMIT), self.statements)
        connection = connect(library.transaction.IsolationLevel.READ_UNCOMMITTED)
        self.run(connection, self.statements[1:-1])
        connection.commit()
        return []


def presto_python_client(job):
    import prestodb

    def connect(level):
        auth = prestodb.auth.BasicAuthentication(job.user, job.password) if job.password else None
        connection = prestodb.dbapi.connect(
            user=job.user, http_scheme=job.url.scheme, http_headers=job.headers, auth=auth, isolation_level=level, **job.address
        )
        connection._http_session.verify = job.ca_file or True  # The client has no option for this.
        return connection

    return job.run_dbapi(prestodb, connect)


def trino_options(job):
    import trino

    options = {"http_scheme": job.url.scheme, "http_headers": job.headers, "heartbeat_interval": 1}
    if job.password:
        options.update(auth=trino.auth.BasicAuthentication(job.user, job.password), verify=job.ca_file)
    return options


def trino_python_client(job):
    import trino

    return job.run_dbapi(trino, lambda level: trino.dbapi.connect(user=job.user, isolation_level=level, **job.address, **trino_options(job)))


def sqlalchemy(job):
    from sqlalchemy import create_engine
    from trino.transaction import IsolationLevel

    statements, options = job.statements, trino_options(job)
    if statements[0] == "START TRANSACTION":
        statements = statements[1:-1]
        options.update(isolation_level=IsolationLevel.READ_UNCOMMITTED)
    with create_engine(f"trino://{job.user}@{job.url.netloc}", connect_args=options).begin() as connection:
        for sql in statements:
            result = connection.exec_driver_sql(sql)
            rows = result.all() if result.returns_rows else []
    return rows


def pyhive(job):
    import requests
    from pyhive import presto

    session = None  # Without one, every request has its own connection.
    if job.headers:
        session = requests.Session()
        session.headers.update(job.headers)
    connection = presto.connect(
        username=job.user,
        password=job.password or None,
        protocol=job.url.scheme,
        requests_session=session,
        requests_kwargs={"verify": job.ca_file or True},
        **job.address,
    )
    return job.run(connection, job.statements)


def answer(client, job):
    rows, error = [], ""
    try:
        rows = client(job)
    except Exception as e:
        error = " ".join(f"{type(e).__name__}: {e}".split())
    lines = ["\t".join(["row", *map(str, row)]) for row in rows]
    print("\n".join([*lines, f"end\t{error}"]), flush=True)


for line in sys.stdin:
    command, *fields = line.rstrip("\n").split("\t")
    if command == "cancel":
        job.cursor.cancel()
    else:
        job = Job(fields)
        threading.Thread(target=answer, args=(globals()[sys.argv[1]], job)).start()
os._exit(0)
