"""A real PostgreSQL server on loopback, for as long as a test needs it."""

import os
import shutil
import socket
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

PASSWORD = "s3cret/w@rd"


@contextmanager
def running_postgres(need):
    """Gives its URL, without the password."""
    programs = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb")) or [shutil.which("initdb")]
    need(programs[-1], "PostgreSQL's server")

    user = "postgres" if os.geteuid() == 0 else None  # the server refuses to run as root
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "password").write_text(PASSWORD)
        if user:
            for path in (folder, Path(folder, "password")):
                shutil.chown(path, user)

        def run(program, *arguments):
            command = [Path(programs[-1]).with_name(program), "-D", f"{folder}/data", *arguments]
            subprocess.run(command, user=user, cwd=folder, check=True, stdout=subprocess.DEVNULL)

        run("initdb", "-U", "analyst", "-A", "scram-sha-256", "--pwfile=password", "--no-sync", "-E", "UTF8")
        run("pg_ctl", "start", "-w", "-l", "log", "-o", f"-h 127.0.0.1 -p {port} -k {folder}")
        try:
            yield f"postgresql://analyst@127.0.0.1:{port}/postgres"
        finally:
            run("pg_ctl", "stop", "-m", "immediate")
