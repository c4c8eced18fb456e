//! A project whose SQL the first release answered wrongly goes on, and comes right.

use super::copy_of;

#[test]
fn a_project_outlives_the_correction_of_its_answers() {
    let mut sandbox = copy_of("rules-0");
    sandbox.ok("run");
}
