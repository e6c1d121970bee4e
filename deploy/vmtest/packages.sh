#!/usr/bin/env bash
# Runs on the emulated host: takes the .deb and its units through their life, and runs the tarball.
# It exits with 75 to ask for a reboot, and goes on when it is called again.
# shellcheck source=deploy/vmtest/step.sh
. deploy/vmtest/step.sh

dist=$PWD/dist
state=/var/lib/vmtest
# Nothing of the checkout's may be found.
PATH=/usr/sbin:/usr/bin
unset KILN_AGENT
rm -f /usr/local/lib/kiln/gvisor
cd /

show_logs() { journalctl --no-pager --lines=40 --unit='kiln*'; }

configure() {
	install -d /etc/kiln
	printf '%s\n' "KILN_TRIAL_TIMEOUT=$KILN_TRIAL_TIMEOUT" "$@" | install -m 600 /dev/stdin /etc/kiln/kiln.env
}

connect_to_up() {
	eventually test -e /var/lib/kiln/env
	# shellcheck disable=SC2046 # Neither value has a space.
	export $(grep -E '^KILN_(URL|TOKEN)=' /var/lib/kiln/env)
}

main_pid() { systemctl show --value --property=MainPID "$1"; }

waits_for_a_worker() { [[ $(curl --silent --oauth2-bearer "$KILN_TOKEN" "$KILN_URL/v1/batches/$(cat $state/batch)") = *'no worker is running'* ]]; }

before_reboot() {
	say "installing, and leaving jobs to wait"
	dpkg --install "$dist"/kiln_0.0.1_*.deb >/dev/null
	configure KILN_SLOTS=0
	systemctl enable --now kiln
	connect_to_up
	submit >$state/batch
	eventually waits_for_a_worker
	configure
}

after_reboot() {
	say "the waiting jobs run after a reboot"
	connect_to_up
	both_pass "$(cat $state/batch)"
}

upgrade() {
	say "an upgrade restarts nothing, and keeps the results"
	local before
	before=$(main_pid kiln)
	dpkg --install "$dist"/kiln_0.0.2_*.deb >/dev/null
	both_pass "$(submit)"
	[ "$(main_pid kiln)" = "$before" ]
	systemctl restart kiln
	connect_to_up
	[[ $("/proc/$(main_pid kiln)/exe" version) == *v0.0.2* ]]
	both_pass "$(cat $state/batch)"
	systemctl disable --now kiln
	[ "$(systemctl show --value --property=Result kiln)" = success ]
}

# This follows docs/operations.md.
separate_units() {
	say "kiln-api and kiln-worker, over the system's Postgres and Redis"
	local owner=postgres://kiln_owner:secret@127.0.0.1/kiln batch
	pg_createcluster --start "$(ls /usr/lib/postgresql)" main >/dev/null
	systemctl start redis-server
	runuser -u postgres -- psql -c "create role kiln_owner login password 'secret'" -c "create role kiln login password 'secret'" -c 'create database kiln owner kiln_owner'
	KILN_DATABASE_URL=$owner kiln migrate --role kiln
	KILN_TOKEN=$(KILN_DATABASE_URL=$owner kiln key create)
	export KILN_TOKEN
	configure KILN_DATABASE_URL=postgres://kiln:secret@127.0.0.1/kiln KILN_REDIS_URL=redis://127.0.0.1
	systemctl enable --now kiln-api kiln-worker
	eventually kiln status
	batch=$(submit)
	both_pass "$batch"
}

purge() {
	say "a purge stops the units, and leaves the data"
	dpkg --purge kiln >/dev/null
	kiln_is_gone
	[ -z "$(find /etc/systemd/system /usr/bin /usr/lib -maxdepth 2 -name 'kiln*')" ]
	[ -s /var/lib/kiln/token ]
}

tarball() {
	say "the tarball runs a job from a private directory"
	unset KILN_URL KILN_TOKEN
	tar --extract --file "$dist"/kiln-0.0.2-*.tar.gz --directory=/root --strip-components=1
	chmod 700 /root
	job | /root/bin/kiln run --check -
}

if [ ! -e $state/batch ]; then
	before_reboot
	exit 75
fi
after_reboot
upgrade
separate_units
purge
tarball
