"""Addresses, error messages, and the real driver against loopback sockets that are not Oracle."""

import re
import socket
import subprocess
import sys
import traceback

import oracledb
import pytest

from helpers.errors import InvalidInputError, StorageError
from helpers.paths import ROOT
from helpers.stores.connect import connect_database
from helpers.stores.oracle import connection as oracle_connection
from helpers.stores.oracle.connection import parse_address
from helpers.stores.oracle.errors import UNKNOWN, explain_error
from tests.stores.oracle.recording import PASSWORD, URL, failure

pytestmark = pytest.mark.usefixtures("no_settings")

DESCRIPTOR = "(DESCRIPTION=(ADDRESS=(PROTOCOL=tcps)(HOST=db.invalid)(PORT=1522))(CONNECT_DATA=(SERVICE_NAME=svc)))"


def refusal(url, kind=StorageError):
    """The message of the error that opening `url` raises. Nothing in its chain may hold the password."""
    with pytest.raises(kind) as caught:
        connect_database(url)
    assert PASSWORD not in "".join(traceback.format_exception(caught.value))
    return str(caught.value)


@pytest.mark.parametrize(
    ("dsn", "protocol"), [("db.invalid:1522/svc", "tcp"), ("tcps://db.invalid:1522/svc", "tcps"), (DESCRIPTOR, "tcps")]
)
def test_the_driver_understands_each_form_of_address(dsn, protocol):
    arguments = parse_address(f"oracle://course:pw@{dsn}").connect_arguments()
    params = oracledb.ConnectParams()
    params.parse_connect_string(arguments["dsn"])
    assert (params.protocol, params.host, params.port, params.service_name) == (protocol, "db.invalid", 1522, "svc")


@pytest.mark.parametrize(("written", "meant"), [("p%40ss%25", "p@ss%"), ("p@ss:/?#+", "p@ss:/?#+")])
def test_a_password_may_be_encoded_or_not(written, meant):
    arguments = parse_address(f"oracle://course:{written}@host/svc").connect_arguments()
    assert (arguments["password"], arguments["dsn"]) == (meant, "host/svc")


def test_a_wallet_supplies_the_alias_and_its_password_stays_hidden(tmp_path, monkeypatch):
    (tmp_path / "tnsnames.ora").write_text(f"mydb_tp = {DESCRIPTOR}\n")
    (tmp_path / "ewallet.pem").touch()
    monkeypatch.setenv("MEMORY_ORACLE_WALLET", str(tmp_path))
    monkeypatch.setenv("MEMORY_ORACLE_WALLET_PASSWORD", "wallet-secret")
    address = parse_address(f"oracle://course:{PASSWORD}@mydb_tp")
    arguments = address.connect_arguments()
    assert arguments["wallet_password"] == "wallet-secret"
    dsn, params = arguments.pop("dsn"), oracledb.ConnectParams(**arguments)
    params.parse_connect_string(dsn)
    assert (params.host, params.wallet_location) == ("db.invalid", str(tmp_path.resolve()))
    assert not re.search(f"{PASSWORD}|wallet-secret", f"{address} {address!r}")


def test_a_folder_that_is_no_wallet_is_refused(recorder, tmp_path, monkeypatch):
    monkeypatch.setenv("MEMORY_ORACLE_WALLET", str(tmp_path))
    assert "Unzip the wallet" in refusal(URL, InvalidInputError)


@pytest.mark.parametrize(
    "rest", ["", "host/svc", f"course:{PASSWORD}", f"course:{PASSWORD}@", f"a:b@host/svc?wallet_password={PASSWORD}"]
)
def test_a_bad_url_is_refused_without_being_quoted(recorder, rest):
    refusal(f"oracle://{rest}", InvalidInputError)


@pytest.mark.parametrize("user", ["sys", "SYSTEM", "%22SYS%22", "sys%20as%20sysdba", "course[system]"])
def test_administrators_are_refused(recorder, user):
    assert "application user" in refusal(f"oracle://{user}:{PASSWORD}@host/svc", InvalidInputError)


def test_a_user_that_only_looks_like_one_is_accepted():
    assert parse_address("oracle://systems_lab:pw@host/svc").user == "systems_lab"


def test_a_server_without_vectors_is_refused(recorder):
    recorder.version = "19.3.0.0.0"
    assert "19.3.0.0.0, and vectors need 23.4" in refusal(URL)


def test_the_pool_tests_every_connection_and_has_time_to_replace_them_all(oracle, recorder):
    params = oracledb.PoolParams(**{name: value for name, value in recorder.pool_arguments.items() if name != "dsn"})
    assert (params.ping_interval, params.getmode) == (0, oracledb.POOL_GETMODE_TIMEDWAIT)
    assert 2 * params.max * params.ping_timeout < params.wait_timeout < 20_000  # a ping, and the attempt to cancel it
    with recorder.connect() as connection:
        params.session_callback(connection, None)
        assert connection.call_timeout == 120_000
    assert recorder.sent("^ALTER SESSION SET ddl_lock_timeout = 30$")


@pytest.fixture
def closed_port():
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        yield f"oracle://course:{PASSWORD}@127.0.0.1:{unused.getsockname()[1]}/FREEPDB1"


@pytest.fixture
def silent_port(monkeypatch):
    monkeypatch.setattr(oracle_connection, "WAIT_SECONDS", 0.3)
    monkeypatch.setattr(oracle_connection, "CLOSE_SECONDS", 0.1)
    with socket.create_server(("127.0.0.1", 0)) as server:
        yield f"oracle://course:{PASSWORD}@127.0.0.1:{server.getsockname()[1]}/FREEPDB1"


def test_a_closed_port_says_how_to_start_the_database(closed_port):
    assert re.search(r"course@127\.0\.0\.1.*DPY-6005.*oracle up", refusal(closed_port))


def test_a_silent_server_is_given_up_on(silent_port):
    assert "did not answer" in refusal(silent_port)


def test_an_alias_with_no_wallet_is_explained(monkeypatch):
    monkeypatch.setattr(oracledb.defaults, "config_dir", None)
    monkeypatch.delenv("TNS_ADMIN", raising=False)
    assert "host:port/service" in refusal(f"oracle://course:{PASSWORD}@FREEPDB1")


@pytest.mark.parametrize(("server", "code"), [("closed_port", "DPY-6005"), ("silent_port", "DPY-4005")])
def test_a_server_that_is_lost_after_the_login_fails_each_call_and_still_closes(request, monkeypatch, server, code):
    monkeypatch.setattr(oracle_connection, "_server_version", lambda address: "23.26.2.0.0")
    with connect_database(request.getfixturevalue(server)) as database:
        for call in (database.banner, lambda: database.explain("SELECT 1 FROM dual")):
            with pytest.raises(StorageError, match=code) as caught:
                call()
            assert PASSWORD not in "".join(traceback.format_exception(caught.value))


def test_python_exits_while_the_pool_waits_for_a_silent_server(silent_port):
    program = """
import sys, oracledb
from helpers.stores.oracle import connection as oracle_connection
oracle_connection.WAIT_SECONDS, oracle_connection._server_version = 0.3, lambda address: "23.26.2.0.0"
pool = oracle_connection.open_pool(oracle_connection.parse_address(sys.argv[1]))
try:
    pool.acquire()
except oracledb.Error as error:
    print(error)
"""
    command = [sys.executable, "-c", program, silent_port]
    assert "DPY-4005" in subprocess.run(command, cwd=ROOT, capture_output=True, text=True, timeout=120).stdout


def test_a_name_that_does_not_resolve_is_explained(recorder, monkeypatch):
    def connect(**arguments):
        raise socket.gaierror(-2, "Name or service not known")

    monkeypatch.setattr(oracledb, "connect", connect)
    assert "Check the host" in refusal(URL)


def test_the_innermost_known_code_chooses_the_fix():
    assert "misspelt" in str(explain_error(failure("DPY-6005: scripted\nDPY-6001: scripted"), "db"))
    assert str(explain_error(failure("ORA-09999: scripted"), "db")).endswith(f"ORA-09999: scripted. {UNKNOWN}")
