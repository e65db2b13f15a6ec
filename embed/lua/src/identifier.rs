//! Tells a name from other text, which may be a program's data.

/// Whether Lua source could spell `text` as a name, without quotes.
pub(crate) fn is_identifier(text: &[u8]) -> bool {
    text.first().is_some_and(|first| !first.is_ascii_digit())
        && text.iter().all(|&byte| byte.is_ascii_alphanumeric() || byte == b'_')
}
