"""A real Gitea on loopback, from PATH or fetched once from conda-forge."""

import base64
import itertools
import os
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import httpx
from dovecot import free_port, listening
from pratique.launcher import programs
from pratique.launcher.demo.stage import until

CONFIG = """
I_AM_BEING_UNSAFE_RUNNING_AS_ROOT = true
WORK_PATH = {0}
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = {port}
DISABLE_SSH = true
OFFLINE_MODE = true
[database]
DB_TYPE = sqlite3
SQLITE_JOURNAL_MODE = OFF
[security]
INSTALL_LOCK = true
PASSWORD_HASH_ALGO = pbkdf2_v1
DISABLE_GIT_HOOKS = true
[api]
MAX_RESPONSE_ITEMS = 3
[indexer]
ISSUE_INDEXER_TYPE = db
[log]
LEVEL = fatal
[cron.update_checker]
ENABLED = false
"""
LOGIN = "shop", "a password for tests"


class Gitea:
    def __init__(self, client):
        self.client, self.url, self._names = client, str(client.base_url).rstrip("/"), itertools.count()
        scopes = {"name": "bot", "scopes": ["write:issue", "read:repository"]}
        self.token = self.post("/users/shop/tokens", **scopes)["sha1"]

    def post(self, path, **body):
        return self.client.post(path, json=body).raise_for_status().json()

    def repo(self, *issues, private=False, under="/user"):
        """A new one, with an issue for each text. Gives its name."""
        made = self.post(f"{under}/repos", name=f"app{next(self._names)}", private=private)["full_name"]
        for name in ("Bug", "question", "deploy"):
            self.post(f"/repos/{made}/labels", name=name, color="#00aabb")
        for text in issues:
            self.post(f"/repos/{made}/issues", title="A report", body=text)
        return made

    def add(self, repo, path, text):
        self.post(f"/repos/{repo}/contents/{path}", content=base64.b64encode(text.encode()).decode())

    def comments(self, repo, number=1):
        return [c["body"] for c in self.client.get(f"/repos/{repo}/issues/{number}/comments").json()]

    def labels(self, repo, number=1):
        return [label["name"] for label in self.client.get(f"/repos/{repo}/issues/{number}/labels").json()]


@contextmanager
def serving(system):
    program = shutil.which("gitea") or programs.fetched("gitea", ">=1.25", "gitea")
    with tempfile.TemporaryDirectory(dir="/dev/shm") as name:
        port, config = free_port(), Path(name) / "app.ini"
        config.write_text(CONFIG.format(name, port=port))
        command = [program, "--config", config]
        how = {"env": {"HOME": name, "PATH": os.environ["PATH"], "USER": "git"}, "stdout": subprocess.DEVNULL}
        user = ["--username", LOGIN[0], "--password", LOGIN[1], "--email", "shop@example.com"]
        for words in (["migrate"], ["admin", "user", "create", *user]):  # before the server has the database
            subprocess.run([*command, *words], check=True, **how)
        with (
            subprocess.Popen([*command, "web"], **how) as process,
            httpx.Client(
                base_url=f"http://127.0.0.1:{port}/api/v1", auth=LOGIN, trust_env=False, timeout=60
            ) as client,
        ):
            try:
                until(lambda: listening(port))
                server = Gitea(client)
                system.config["github"] = {"api_url": server.url}
                system.secrets["PRATIQUE_GITHUB_TOKEN"] = server.token
                yield server
            finally:
                process.kill()
