//! The arguments that are `lua`'s own, picked out from among the profiler's in their order.

use std::env;
use std::ffi::OsString;

use clap::{
    Arg, ArgAction, ArgMatches, Args, Command, Error, FromArgMatches, ValueHint, value_parser,
};

/// Each option's letter, the name of its value if it takes one, and its help.
const OPTIONS: [(&str, Option<&str>, &str); 6] = [
    ("e", Some("CODE"), "Run CODE before the script"),
    ("l", Some("[NAME=]MODULE"), "Require MODULE, and keep it in a global"),
    ("i", None, "Read commands after the script"),
    ("v", None, "Print Lua's version"),
    ("E", None, "Ignore LUA_INIT, LUA_PATH and LUA_CPATH"),
    ("W", None, "Turn warnings on"),
];

/// The `lua` command that the script is to see in `arg`.
pub struct Words(pub Vec<OsString>);

impl Args for Words {
    fn augment_args(command: Command) -> Command {
        let repeated =
            |id| Arg::new(id).action(ArgAction::Append).value_parser(value_parser!(OsString));
        let options = OPTIONS.map(|(letter, value, help)| {
            let option = repeated(letter)
                .short(letter.chars().next())
                .help(help)
                .help_heading("Lua's options");
            match value {
                Some(name) => option.value_name(name),
                None => option.num_args(0).default_missing_value(""),
            }
        });
        let script = repeated("script")
            .help("The script, or - for standard input, and then its own arguments")
            .value_name("SCRIPT")
            .value_hint(ValueHint::FilePath)
            .num_args(1..)
            .trailing_var_arg(true);
        command.args(options).arg(script)
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl FromArgMatches for Words {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, Error> {
        let values = |id| matches.get_many::<OsString>(id).into_iter().flatten();
        let mut options = Vec::new();
        for (letter, takes_value, _) in OPTIONS {
            let places = matches.indices_of(letter).into_iter().flatten();
            options.extend(
                places
                    .zip(values(letter))
                    .map(|(place, value)| (place, letter, takes_value.and(Some(value)))),
            );
        }
        options.sort_unstable();

        let mut words = vec![OsString::from("lua")];
        for (_, letter, value) in options {
            let mut option = OsString::from(format!("-{letter}"));
            // Apart from its option, such a value would be taken for the next one.
            let (attached, apart) = match value {
                Some(value) if value.as_encoded_bytes().starts_with(b"-") => (Some(value), None),
                value => (None, value.cloned()),
            };
            option.extend(attached.cloned());
            words.extend([option].into_iter().chain(apart));
        }
        // The parser drops a `--` before the script, which decides whether `-` is a file.
        words.extend(env::args_os().nth_back(values("script").count()).filter(|word| word == "--"));
        words.extend(values("script").cloned());
        Ok(Self(words))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), Error> {
        Self::from_arg_matches(matches).map(|words| *self = words)
    }
}
