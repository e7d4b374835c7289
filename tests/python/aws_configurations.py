"""Compares the command with botocore: aws_configurations.py PROGRAM DIRECTORY

Both read one object in each configuration. One server on loopback is S3, STS, the container's and
the machine's metadata service, and the proxy for every other address, so nothing gets out.
"""

import json
import os
import re
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qs

import botocore.session
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError

LATER = "2099-01-01T00:00:00Z"
SEEN: list[str] = []


def keys(name: str) -> dict[str, str]:
    secrets = {"SecretAccessKey": "hunter2", "Token": "t", "SessionToken": "t"}
    return {"AccessKeyId": name, "Expiration": LATER} | secrets


class Everything(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def answer(self, status: int, text: str) -> None:
        self.send_response(status)
        self.send_header("Content-Length", str(len(text)))
        self.send_header("ETag", '"1"')
        self.send_header("x-aws-ec2-metadata-token-ttl-seconds", "21600")
        self.end_headers()
        self.wfile.write(text.encode())

    def signer(self) -> list[str]:
        found = re.search(r"Credential=([^,]*)", self.headers["Authorization"] or "")
        return found[1].split("/") if found else ["NOBODY", "", ""]

    def do_CONNECT(self) -> None:
        SEEN.append(f"a connection to {self.path}")
        self.answer(403, "")

    def do_PUT(self) -> None:
        self.answer(200, "token")

    def do_GET(self) -> None:
        if self.path.endswith("security-credentials/"):
            self.answer(200, "role")
        elif self.path.endswith("security-credentials/role"):
            self.answer(200, json.dumps(keys("MACHINE") | {"Code": "Success"}))
        elif self.path == "/container":
            self.answer(200, json.dumps(keys("CONTAINER")))
        elif self.path.endswith("/key"):
            signer, host = self.signer(), self.headers["Host"].split(":")[0]
            SEEN.append(f"{signer[0]} in {signer[2]} at {host}{self.path}")
            self.answer(200, "text")
        else:
            self.answer(404, "")

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers["Content-Length"])).decode()
        form = {name: values[0] for name, values in parse_qs(body).items()}
        action, role = form["Action"], form["RoleArn"].rpartition("/")[2]
        if role == "denied":
            error = "<Error><Code>AccessDenied</Code><Message>No.</Message></Error>"
            return self.answer(403, f"<ErrorResponse>{error}</ErrorResponse>")
        name = f"{role}-BY-{form.get('WebIdentityToken', self.signer()[0])}"
        fields = "".join(f"<{key}>{value}</{key}>" for key, value in keys(name).items())
        result = f"<{action}Result><Credentials>{fields}</Credentials></{action}Result>"
        self.answer(200, f"<{action}Response>{result}</{action}Response>")

    def log_message(self, format: str, *args: object) -> None:
        pass


def static(name: str) -> str:
    return f"aws_access_key_id = {name}\naws_secret_access_key = hunter2\n"


ARN = "role_arn = arn:aws:iam::123456789012:role"
# With an endpoint for STS, botocore assumes no role unless it has a region.
ROLE = f"region = eu-west-3\n{ARN}"
PROCESS = "credential_process = cat process.json\n"
KEYS = "AWS_ACCESS_KEY_ID=ENV AWS_SECRET_ACCESS_KEY=hunter2"
WEB = "AWS_WEB_IDENTITY_TOKEN_FILE=token AWS_ROLE_ARN=arn:aws:iam::123456789012:role"
CONTAINER = "AWS_CONTAINER_CREDENTIALS_FULL_URI=URL/container"
# Without this variable, the endpoint is left to the files.
OWN = "AWS_ENDPOINT_URL_S3="
SERVICES = "services = mine\n[services mine]\ns3 =\n  endpoint_url = URL/services\n"
BASE = f"[profile base]\n{static('BASE')}"

# The environment, the config file, the credentials file, and for a failure what our message names.
TABLE = [
    ("", "", "", ""),
    (KEYS, f"[default]\n{static('CONFIG')}", f"[default]\n{static('FILE')}", ""),
    ("", f"[default]\n{static('CONFIG')}", f"[default]\n{static('FILE')}", ""),
    ("", f"[default]\n{static('CONFIG')}region = eu-west-3\n", "", ""),
    ("AWS_DEFAULT_REGION=sa-east-1", "[default]\nregion = eu-west-3\n", "", ""),
    ("AWS_PROFILE=p", "[default]\nregion = eu-west-3\n", f"[p]\n{static('P')}", ""),
    ("AWS_DEFAULT_PROFILE=p", "", f"[p]\n{static('P')}region = ap-south-1\n", ""),
    (f"AWS_PROFILE=p {KEYS}", f"[profile p]\n{static('P')}region = eu-west-3\n", "", ""),
    ("AWS_PROFILE=p", "[profile p]\nregion = eu-west-3\n", f"[default]\n{static('FILE')}", ""),
    ("AWS_PROFILE=misspelt", f"[default]\n{static('CONFIG')}", "", "misspelt"),
    (f"AWS_PROFILE=misspelt {KEYS}", "", "", "misspelt"),
    ("AWS_PROFILE=p", f"[p]\n{static('P')}", "", "AWS_PROFILE"),
    ("AWS_ACCESS_KEY_ID=ENV", "", f"[default]\n{static('FILE')}", "AWS_SECRET_ACCESS_KEY"),
    ("", "", "[default]\naws_access_key_id = HALF\n", "aws_access_key_id"),
    ("", f"[default]\n{PROCESS}", "", ""),
    ("", "", f"[default]\n{PROCESS}", ""),
    ("", f"[default]\n{PROCESS}", f"[default]\n{static('FILE')}", ""),
    ("", f"[default]\n{PROCESS}{static('CONFIG')}", "", ""),
    ("", "[default]\ncredential_process = false\n", "", "credential_process"),
    ("", "[default]\ncredential_process = echo hunter2\n", "", "credential_process"),
    ("", f"[default]\n{ROLE}/r\nsource_profile = base\n{BASE}", "", ""),
    ("", f"[default]\n{ROLE}/r\nsource_profile = default\n{static('SELF')}", "", ""),
    ("", f"[default]\n{ROLE}/r\nsource_profile = b\n[profile b]\n{PROCESS}", "", ""),
    (
        "AWS_PROFILE=a",
        f"[profile a]\n{ROLE}/a\nsource_profile = b\n"
        f"[profile b]\n{ROLE}/b\nsource_profile = base\n{BASE}",
        "",
        "",
    ),
    (KEYS, f"[default]\n{ROLE}/r\ncredential_source = Environment\n", "", ""),
    ("", f"[default]\n{ROLE}/r\ncredential_source = Ec2InstanceMetadata\n", "", ""),
    (CONTAINER, f"[default]\n{ROLE}/r\ncredential_source = EcsContainer\n", "", ""),
    ("", f"[default]\n{ROLE}/r\nweb_identity_token_file = token\n", "", ""),
    ("", f"[default]\n{ROLE}/r\nweb_identity_token_file = missing\n", "", "role_arn"),
    ("", f"[default]\n{ROLE}/denied\nsource_profile = base\n{BASE}", "", "AccessDenied"),
    ("", f"[default]\n{ROLE}/r\nsource_profile = missing\n", "", "missing"),
    ("", f"[default]\n{ROLE}/r\n", "", "role_arn"),
    ("", "[default]\nsso_session = missing\nsso_account_id = 1\nsso_role_name = r\n", "", "sso"),
    (f"{WEB}/w", "", f"[default]\n{static('FILE')}", ""),
    (f"{WEB}/w {KEYS}", "", "", ""),
    (f"{WEB}/w", f"[default]\n{ROLE}/r\nsource_profile = base\n{BASE}", "", ""),
    (f"{WEB}/denied", "", "", "AWS_WEB_IDENTITY_TOKEN_FILE"),
    (f"{WEB}/w AWS_WEB_IDENTITY_TOKEN_FILE=missing", "", "", "AWS_WEB_IDENTITY_TOKEN_FILE"),
    (CONTAINER, "", "", ""),
    (CONTAINER, "", f"[default]\n{static('FILE')}", ""),
    (f"{CONTAINER}-gone", "", "", "AWS_CONTAINER_CREDENTIALS_FULL_URI"),
    ("AWS_EC2_METADATA_DISABLED=true", "", "", "no usable credentials"),
    (OWN, "[default]\nendpoint_url = URL/profile\n", "", ""),
    (OWN, f"[default]\nendpoint_url = URL/profile\n{SERVICES}", "", ""),
    (f"{OWN} AWS_ENDPOINT_URL=URL/all", f"[default]\n{SERVICES}", "", ""),
    ("AWS_ENDPOINT_URL=URL/all", f"[default]\n{SERVICES}", "", ""),
    (OWN, "[default]\nservices = misspelt\n", "", "misspelt"),
    (OWN, "[default]\nregion = eu-west-3\n", "", ""),
    (OWN, "[default]\nregion = cn-north-1\n", "", ""),
    (OWN, "[default]\nregion = eu-west-3\ns3 =\n  addressing_style = path\n", "", ""),
    (f"{OWN} AWS_USE_FIPS_ENDPOINT=true AWS_DEFAULT_REGION=us-west-2", "", "", ""),
    (OWN, "[default]\nregion = eu-west-3\nuse_dualstack_endpoint = true\n", "", ""),
    ("AWS_IGNORE_CONFIGURED_ENDPOINT_URLS=true AWS_DEFAULT_REGION=eu-west-3", "", "", ""),
]

# Where we choose otherwise, as Amazon's command does: the environment, the config file, our choice.
OUR_OWN = [
    ("", f"[default]\n{ARN}/r\nsource_profile = base\n{BASE}", "r-BY-BASE in us-east-1"),
    ("AWS_REGION=sa-east-1 AWS_DEFAULT_REGION=eu-west-3", "", "MACHINE in sa-east-1"),
]


def by_botocore() -> None:
    try:
        config = Config(retries={"total_max_attempts": 1})
        client = botocore.session.Session().create_client("s3", config=config)
        client.get_object(Bucket="bucket", Key="key")["Body"].read()
    except (BotoCoreError, ClientError, OSError, ValueError):
        pass


def choice() -> str:
    seen = SEEN[0] if SEEN else "a failure"
    SEEN.clear()
    return seen


def main(program: str, directory: str) -> None:
    server = ThreadingHTTPServer(("127.0.0.1", 0), Everything)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    url, path = f"http://127.0.0.1:{server.server_port}", os.environ["PATH"]
    os.chdir(directory)
    os.mkdir(".aws")
    Path("token").write_text("WEBTOKEN")
    Path("process.json").write_text(json.dumps(keys("PROCESS") | {"Version": 1}))
    usual = (
        f"HOME={directory} https_proxy=URL http_proxy=URL no_proxy=127.0.0.1 "
        "AWS_EC2_METADATA_SERVICE_ENDPOINT=URL AWS_ENDPOINT_URL_STS=URL AWS_ENDPOINT_URL_S3=URL/s3"
    )
    differences = []
    own = {(variables, config, "", ""): chosen for variables, config, chosen in OUR_OWN}
    for row in [*TABLE, *own]:
        variables, config, credentials, words = row
        pairs = dict(pair.split("=") for pair in f"{usual} {variables}".split())
        os.environ.clear()
        os.environ.update({name: text.replace("URL", url) for name, text in pairs.items() if text})
        os.environ["PATH"] = path
        Path(".aws/config").write_text(config.replace("URL", url))
        Path(".aws/credentials").write_text(credentials)
        by_botocore()
        theirs = choice()
        if row in own:
            theirs = f"{own[row]} at 127.0.0.1/s3/bucket/key"
        line = [program, "cat", "s3://bucket/key", "-o", "s3.retries=0"]
        message = subprocess.run(line, capture_output=True, text=True).stderr
        ours, is_clear = choice(), words in message and "hunter2" not in message
        if ours != theirs or (ours == "a failure") != bool(words) or not is_clear:
            differences.append(f"{row}\n  botocore: {theirs}\n  plugdock: {ours} {message}")
    if differences:
        sys.exit("\n".join(differences))
    print(len(TABLE), "configurations agree")


if __name__ == "__main__":
    main(*sys.argv[1:])
