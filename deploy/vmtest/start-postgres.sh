#!/usr/bin/env bash
# The entry point of the stand-in for Postgres's image. At the first start it makes the
# user and the database, and runs the SQL files that the official image would.
set -euo pipefail

if [ ! -s "$PGDATA/PG_VERSION" ]; then
	initdb --encoding=UTF8 --username="$POSTGRES_USER" --pwfile=<(echo "$POSTGRES_PASSWORD")
	echo 'host all all all scram-sha-256' >>"$PGDATA/pg_hba.conf"
	echo "listen_addresses = '*'" >>"$PGDATA/postgresql.conf"
	# Under emulation, hashing a password 4,096 times takes longer than kiln waits for a connection.
	echo 'scram_iterations = 1' >>"$PGDATA/postgresql.conf"
	pg_ctl start --timeout=600 --options='-c listen_addresses='
	createdb --username="$POSTGRES_USER" "$POSTGRES_DB"
	for file in /docker-entrypoint-initdb.d/*.sql; do
		psql --set=ON_ERROR_STOP=1 --username="$POSTGRES_USER" --dbname="$POSTGRES_DB" --file="$file"
	done
	pg_ctl stop --timeout=600
fi
exec "$@"
