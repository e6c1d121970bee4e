import queue
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from standardwebhooks import Webhook, WebhookVerificationError


@pytest.fixture
def receiver():
    """A URL, and a queue of the body and headers of each request to it."""
    requests = queue.Queue()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            requests.put((self.rfile.read(int(self.headers["Content-Length"])), dict(self.headers)))
            self.send_response(204)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever).start()
        yield f"http://127.0.0.1:{server.server_port}/", requests
        server.shutdown()


def test_a_delivery_is_listed_and_sent_again_under_a_new_secret(client, receiver):
    url, requests = receiver
    job = client.run(command=["true"], webhook={"url": url})
    old = Webhook(client.webhook_secret())
    body, headers = requests.get(timeout=120)
    assert old.verify(body, headers)["data"]["id"] == job.id

    deadline = time.monotonic() + 120
    while not (delivered := list(client.deliveries(job_id=job.id, state="delivered"))):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    assert delivered == [client.delivery(headers["webhook-id"])]
    assert [attempt.status for attempt in delivered[0].history] == [204]

    new = Webhook(client.rotate_webhook_secret(overlap_seconds=0))
    assert client.redeliver(delivered[0].id).state == "pending"
    again = requests.get(timeout=120)
    assert again[0] == body and new.verify(*again)
    with pytest.raises(WebhookVerificationError):
        old.verify(*again)
