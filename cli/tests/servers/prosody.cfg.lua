-- A chat server for clients on loopback, with all its files in one folder. The benchmark uses this too.
data_path = ENV_ROOT
pidfile = ENV_ROOT .. "/pid"
certificates = ENV_ROOT
log = { info = ENV_ROOT .. "/log" }
interfaces = { "127.0.0.1" }
c2s_ports = { tonumber(ENV_PORT) }
modules_enabled = { "roster", "saslauth", "private", "ping" }
modules_disabled = { "s2s" }
authentication = "internal_plain"
c2s_require_encryption = false
allow_unencrypted_plain_auth = true
prosodyctl_service_warnings = false
run_as_root = ENV_AS_ROOT ~= nil

VirtualHost "localhost"
