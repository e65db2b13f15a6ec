//! As much of an XMPP client (RFC 6120) as logs in and exchanges stanzas.

use std::io::{Read, Write};
use std::net::TcpStream;

use base64::prelude::{BASE64_STANDARD, Engine};

use crate::site::Site;

const OPEN: &str = "<stream:stream to='localhost' version='1.0' xmlns='jabber:client' \
    xmlns:stream='http://etherx.jabber.org/streams'>";

pub struct Client {
    stream: TcpStream,
    /// What has arrived since the last text that was expected.
    unread: String,
}

impl Client {
    /// Logs in as `user@localhost/test`.
    pub fn log_in(site: &Site, user: &str, password: &str) -> Self {
        let mut client = Self { stream: site.connect(), unread: String::new() };
        let secret = BASE64_STANDARD.encode(format!("\0{user}\0{password}"));
        let auth = format!(
            "<auth xmlns='urn:ietf:params:xml:ns:xmpp-sasl' mechanism='PLAIN'>{secret}</auth>"
        );
        let bind =
            "<bind xmlns='urn:ietf:params:xml:ns:xmpp-bind'><resource>test</resource></bind>";
        client.send(OPEN).expect("</stream:features>").send(&auth).expect("<success");
        client.send(OPEN).expect("</stream:features>");
        client.send(&format!("<iq type='set' id='bind'>{bind}</iq>")).expect("</iq>");
        client
    }

    pub fn send(&mut self, xml: &str) -> &mut Self {
        self.stream.write_all(xml.as_bytes()).unwrap();
        self
    }

    /// Reads up to the end of `text`.
    #[track_caller]
    pub fn expect(&mut self, text: &str) -> &mut Self {
        loop {
            if let Some(at) = self.unread.find(text) {
                self.unread.drain(..at + text.len());
                return self;
            }
            let mut bytes = [0; 4096];
            let length = self.stream.read(&mut bytes).unwrap_or(0);
            assert_ne!(length, 0, "no {text} in {}", self.unread);
            self.unread += &String::from_utf8_lossy(&bytes[..length]);
        }
    }
}
