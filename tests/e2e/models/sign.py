"""Prints the Authorization header that botocore gives the request on stdin."""

import json
import sys

from botocore.auth import SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials

given = json.load(sys.stdin)
request = AWSRequest("POST", given["url"], given["headers"], given["body"].encode())
request.context["timestamp"] = given["headers"]["x-amz-date"]
signer = SigV4Auth(Credentials(*given["credentials"]), "bedrock", given["region"])
text = signer.string_to_sign(request, signer.canonical_request(request))
names = signer.signed_headers(signer.headers_to_sign(request))
print(
    f"AWS4-HMAC-SHA256 Credential={signer.scope(request)},",
    f"SignedHeaders={names}, Signature={signer.signature(text, request)}",
)
