# SPDX-License-Identifier: MIT
# shellcheck shell=bash
#
# `load clickhouse`: a cluster of two shards on loopback, with all its files in the test's directory.

# scripts/install-deps unpacks the server there, since its package would start a service.
clickhouse_server() {
	PATH=${XDG_CACHE_HOME:-$HOME/.cache}/tracecore/clickhouse/usr/sbin:$PATH:/usr/sbin \
		command -v clickhouse-server
}

# shard_config DIRECTORY PORT
shard_config() {
	cat <<-EOF
		<yandex>
		<logger><level>warning</level><console>1</console></logger>
		<listen_host>127.0.0.1</listen_host><tcp_port>$2</tcp_port>
		<path>$1/</path><mark_cache_size>5368709120</mark_cache_size><timezone>UTC</timezone>
		<users_config>$1/config.xml</users_config>
		<users><default><password/><networks><ip>127.0.0.1</ip></networks>
		<profile>default</profile><quota>default</quota></default></users>
		<profiles><default><background_pool_size>2</background_pool_size></default></profiles>
		<quotas><default/></quotas>
		<remote_servers><tracecore>
		<shard><replica><host>127.0.0.1</host><port>$PORT_1</port></replica></shard>
		<shard><replica><host>127.0.0.1</host><port>$PORT_2</port></replica></shard>
		</tracecore></remote_servers>
		</yandex>
	EOF
}

# sql PORT QUERY [OPTION...]
sql() {
	clickhouse-client --host 127.0.0.1 --port "$1" --query "${@:2}"
}

# Asks only once the shard's own process listens, so that no other server can be the one to answer.
await_shard() {
	local port=$1 directory=$BATS_FILE_TMPDIR/shard-$1 pid inode tries

	pid=$(<"$directory/pid")
	for ((tries = 0; tries < 600; tries++)); do
		inode=$(awk -v address="$(printf 0100007F:%04X "$port")" \
			'$2 == address && $4 == "0A" { print $10 }' /proc/net/tcp)
		[[ $inode && $(find "/proc/$pid/fd" -lname "socket:\[$inode\]") ]] && return
		kill -0 "$pid" || break
		sleep 0.1
	done
	fail "the shard on port $port did not start" "$(<"$directory/log")"
}

# Sets PORT_1 and PORT_2.
start_shards() {
	local server port directory

	server=$(clickhouse_server) || fail "no clickhouse-server; run scripts/install-deps"
	read -r PORT_1 PORT_2 < <(python3 -c 'import socket
print(*[s.getsockname()[1] for s in [socket.create_server(("127.0.0.1", 0)) for _ in "12"]])')
	export PORT_1 PORT_2
	for port in "$PORT_1" "$PORT_2"; do
		directory=$BATS_FILE_TMPDIR/shard-$port
		mkdir "$directory"
		shard_config "$directory" "$port" >"$directory/config.xml"
		(cd "$directory" && exec "$server" --config-file="$directory/config.xml") \
			&>"$directory/log" </dev/null 3>&- &
		echo $! >"$directory/pid"
		disown $!
	done
	await_shard "$PORT_1"
	await_shard "$PORT_2"
}

# stop_shard PORT. Its data is of no further use, so it gets no time to save any.
stop_shard() {
	local file=$BATS_FILE_TMPDIR/shard-$1/pid

	[[ -e $file ]] || return 0
	kill -KILL "$(<"$file")" || true
	while [[ -e /proc/$(<"$file")/fd/0 ]]; do sleep 0.02; done
	rm "$file"
}
