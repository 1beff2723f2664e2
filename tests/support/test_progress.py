import pytest
from jupyter_client.manager import run_kernel

CODE = "import time; from etre_core.support.progress import bar\nfor _ in bar(range(8), 'working'): time.sleep(0.1)"


@pytest.mark.parametrize("allow_stdin", [True, False], ids=["as JupyterLab asks", "as papermill asks"])
def test_a_bar_shows_in_jupyterlab_and_not_under_papermill(allow_stdin):
    messages = []
    with run_kernel() as client:
        reply = client.execute_interactive(CODE, allow_stdin=allow_stdin, output_hook=messages.append, timeout=60)
    streams = [message["content"] for message in messages if message["msg_type"] == "stream"]
    assert reply["content"]["status"] == "ok" and all(stream["name"] == "stdout" for stream in streams)
    assert any("working" in stream["text"] for stream in streams) == allow_stdin
