"""The released recipe for a connector inside the package, applied to a copy of the code."""

import json
import os
import re
import shutil
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

from world import ROOT

PAGE = (ROOT / "tests" / "released" / "cee953e" / "new_connector.txt").read_text()
FILES = re.findall(r"```python\n# services/(\S+)\n(.*?)```", PAGE, re.DOTALL)
LINES = re.findall(r"^\| `services/(\S+)` \| `(.+?)` \| `(.+)` \|$", PAGE, re.MULTILINE)
ORDERS = [{"customer": "ann@a.example", "note": "Blue"}, {"customer": "bob@b.example", "note": "Red"}]
# The launcher's config and secrets, the planner's manual, the interpreter, the gate and the connector.
RUN = """
import asyncio, json, pathlib, plans
from pratique.connectors.dispatch import carry_out
from pratique.core.messages import Perform, Read
from pratique.core.settings import Boot, Places
from pratique.launcher import home
from pratique.orchestrator.manual import manual

settings = home.settings(here := pathlib.Path.cwd())
secrets = home.secrets(here, settings)
places = Places(here, here)
boot = Boot(name="", places=places, settings=settings, secrets=secrets, redis_password="", started=0)

def by(kind):
    return lambda c: asyncio.run(carry_out(kind(run="", step="", tool=c.tool, args=c.args), boot)).answer

answers = {"shop.orders": by(Read), "shop.tell": by(Perform)}
loop = "orders = shop.orders()\\nfor o in orders: shop.tell(o.customer, {}.note)"
own, other = (plans.execute(loop.format(order), answers=answers) for order in ("o", "orders[0]"))
print(json.dumps([manual(settings.tools), *([reasons for _, reasons in run.asked] for run in (own, other))]))
"""


class Shop(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200 if self.headers["authorization"] == "Bearer PRATIQUE_SHOP_KEY" else 401)
        self.end_headers()
        self.wfile.write(json.dumps(ORDERS).encode())

    def do_POST(self):
        self.server.told.append(json.loads(self.rfile.read(int(self.headers["content-length"]))))
        self.do_GET()


def test_the_example_is_under_60_lines_and_works(tmp_path):
    assert sum(code.count("\n") for _, code in FILES) + len(LINES) < 60
    package = shutil.copytree(ROOT / "services", tmp_path / "pratique")
    for name, code in FILES:
        (package / name).write_text(code)
    for name, below, line in LINES:
        added = r"\g<0>\1" + line.replace(r"\|", "|") + "\n"
        text, anchors = re.subn(rf"( *){re.escape(below)}.*\n", added, (package / name).read_text())
        assert anchors == 1, f"{name} must have one line with {below}"
        (package / name).write_text(text)
    secrets = ["PRATIQUE_CHAT_TOKEN", "PRATIQUE_CONTROL_TOKEN", "ANTHROPIC_API_KEY", "PRATIQUE_SHOP_KEY"]
    environment = os.environ | {name: name for name in secrets} | {"PYTHONPATH": str(ROOT / "tests")}
    with HTTPServer(("127.0.0.1", 0), Shop) as shop:
        shop.told = []
        threading.Thread(target=shop.serve_forever, args=[0.01], daemon=True).start()
        config = f"[telegram]\nowners = [1]\n[shop]\napi_url = 'http://127.0.0.1:{shop.server_port}'"
        (tmp_path / "config.toml").write_text(config)
        try:
            output = subprocess.check_output([sys.executable, "-c", RUN], cwd=tmp_path, env=environment)
        finally:
            shop.shutdown()
    manual, own, other = json.loads(output)
    assert "shop.tell(customer, text)" in manual and "Order: customer, note" in manual
    assert own == [] and shop.told[:2] == [{"customer": o["customer"], "text": o["note"]} for o in ORDERS]
    assert other[1][0].startswith("Secrecy: bob@b.example")
