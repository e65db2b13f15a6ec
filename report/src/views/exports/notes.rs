//! What an export says about itself, since it is opened far from the command that made it.

use crate::{Profile, Topic};

/// The filter, if there is one, the part that is kept, and then the caveats about `topics`.
pub(super) fn about(profile: &Profile, topics: &[Topic]) -> Vec<String> {
    let filter = profile.filter();
    let selection = (!filter.is_empty()).then(|| format!("Selected by {filter}."));
    selection
        .into_iter()
        .chain(profile.kept())
        .chain(profile.caveats_about(topics).iter().map(ToString::to_string))
        .collect()
}
