"""A plugin that tells its test all that it was given, and then runs the code that the test sends back."""

import json
import os
import socket
import sys

line = socket.create_connection(("127.0.0.1", int(sys.argv[1])))
given = {"input": json.load(sys.stdin.buffer), "environment": dict(os.environ), "arguments": sys.argv}
line.sendall(json.dumps(given).encode() + b"\n")
exec(line.makefile().read())
