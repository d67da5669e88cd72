import socket
from contextlib import closing

import psycopg2
import pytest
import redis

from tests.support import servers


def query(url, statement):
    with closing(psycopg2.connect(url)) as connection, connection, connection.cursor() as cursor:
        cursor.execute(statement)
        return cursor.fetchall()


def test_postgres_keeps_its_port_and_data_over_a_restart(postgres, postgres_url):
    query(postgres_url, "CREATE TABLE kept AS SELECT 7 AS n; SELECT 1")
    postgres.restart()
    assert query(postgres_url, "SELECT n FROM kept") == [(7,)]
    assert query(postgres.create_database(), "SELECT to_regclass('kept')") == [(None,)]


def test_redis_keeps_its_port_and_data_over_a_restart(redis_server):
    with redis.Redis.from_url(redis_server.url) as client:
        client.set("kept", 7)
        client.connection_pool.disconnect()
        redis_server.restart()
        assert client.get("kept") == b"7"


def test_a_port_taken_before_the_first_start_is_replaced():
    server = servers.Redis()
    with socket.create_server((servers.HOST, 0)) as squatter:
        server.port = taken = squatter.getsockname()[1]
        with server:
            assert server.port != taken
    assert not server.folder.exists()


@pytest.mark.parametrize("kind", [servers.Postgres, servers.Redis])
def test_a_missing_server_is_an_error_with_the_install_command(kind, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(servers, "FOLDERS", ())
    with pytest.raises(servers.ServerError, match=r"(apt-get|brew) install (postgresql|redis)"):
        kind()
