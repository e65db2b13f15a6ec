//! Tests of `opscope run` on Debian's servers, unmodified and under load, on loopback.

#![cfg(target_os = "linux")]

mod lighttpd;
mod prosody;
mod site;
mod xmpp;
