"""The client of kiln, which runs untrusted code in sandboxes.

with kiln.Client() as client:  # reads KILN_URL and KILN_TOKEN
    print(client.run(language="python", code="print(6 * 7)").stdout)
"""

from ._async_client import AsyncClient
from ._client import Client
from ._errors import APIError, KilnError, UnreachableError, WaitTimeoutError
from ._job import Blob, Case, Checker, Content, Job, Limits, Network, Setup, Webhook
from ._result import Artifact, Batch, CaseResult, Report, Result, TestResult, Usage

__all__ = [
    "APIError",
    "Artifact",
    "AsyncClient",
    "Batch",
    "Blob",
    "Case",
    "CaseResult",
    "Checker",
    "Client",
    "Content",
    "Job",
    "KilnError",
    "Limits",
    "Network",
    "Report",
    "Result",
    "Setup",
    "TestResult",
    "UnreachableError",
    "Usage",
    "WaitTimeoutError",
    "Webhook",
]
