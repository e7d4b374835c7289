"""Makes the container `bucket` in a local Azurite: azure_container.py PORT KEY"""

import base64
import hmac
import sys
from email.utils import formatdate
from http.client import HTTPConnection


def main(port: int, key: str) -> bool:
    headers = {"x-ms-date": formatdate(usegmt=True), "x-ms-version": "2022-11-02"}
    # Shared Key: the method, eleven standard headers (all empty here), our own, and the resource.
    lines = ["PUT", *[""] * 11, *(f"{name}:{value}" for name, value in headers.items())]
    signed = "\n".join([*lines, "/dummy/dummy/bucket", "restype:container"])
    signature = base64.b64encode(hmac.digest(base64.b64decode(key), signed.encode(), "sha256"))
    headers["Authorization"] = f"SharedKey dummy:{signature.decode()}"
    connection = HTTPConnection("127.0.0.1", port)
    connection.request("PUT", "/dummy/bucket?restype=container", headers=headers)
    return connection.getresponse().status == 201


if __name__ == "__main__":
    sys.exit(0 if main(int(sys.argv[1]), sys.argv[2]) else 1)
