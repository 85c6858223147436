"""Three seconds of JSON, regular expressions, sorting and compression."""
import json
import re
import time
import zlib

while time.process_time() < 3:
    text = json.dumps([{"id": i, "name": f"item {i * 7919 % 1000}"} for i in range(3000)])
    names = sorted(item["name"] for item in json.loads(text))
    zlib.compress(" ".join(re.findall(r"\d+", " ".join(names))).encode())
