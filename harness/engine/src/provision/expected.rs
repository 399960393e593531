//! Holds a stack's or a cluster's outcome against its `expect_failure`.

use std::sync::Arc;

use regex::Regex;
use shakedown_journal::{Fault, Outcome};
use shakedown_scenario::{ExpectedFailure, Failing, Scope, to_value};
use shakedown_target::{ClusterAnswer, Outputs, Phase, Problem, Result, StackFailure, Subject};

use crate::evaluation::evaluation_fault;

/// An `expect_failure` with its pattern filled in.
pub(super) enum Expected {
    Success,
    AnyFailure,
    Failure(Regex),
}

impl Expected {
    pub fn new(expected: &ExpectedFailure, scope: &Scope) -> Result<Self> {
        Ok(match expected.pattern(scope).map_err(|error| evaluation_fault("bad `expect_failure`", &error))? {
            Some(pattern) => Self::Failure(pattern),
            None if expected.is_expected() => Self::AnyFailure,
            None => Self::Success,
        })
    }

    /// Also puts the stack's outputs in the scope, or the cause of its failure.
    pub fn judge_stack(&self, scope: &mut Scope, name: &str, result: Result<Arc<Outputs>, StackFailure>) -> Result<()> {
        let failing = Failing::Stack(name.into());
        match result {
            Ok(outputs) => {
                scope.set_key("stacks", name, to_value(outputs));
                self.judge(&failing, None)
            }
            Err(StackFailure { fault, root: Some(root) }) => {
                scope.set_key("failures", name, to_value(&root));
                self.judge(&failing, Some((fault, &root.reason)))
            }
            Err(failure) => Err(failure.fault),
        }
    }

    pub fn judge_cluster(&self, answer: ClusterAnswer) -> Result<()> {
        self.judge(&Failing::Cluster, answer.fault.map(|fault| (fault, answer.reason.as_str())))
    }

    /// `failure` has the reason for which the thing failed or was refused.
    fn judge(&self, failing: &Failing, failure: Option<(Fault, &str)>) -> Result<()> {
        let (subject, what) = match failing {
            Failing::Stack(name) => (Subject::Stack, format!("the stack `{name}`")),
            Failing::Cluster => (Subject::Cluster, "the cluster's creation or update".into()),
        };
        let wrong = |summary: String| Phase::Provisioning(subject).fault(Problem::WrongAnswer, summary);
        match (self, failure) {
            (Self::Success, failure) => failure.map_or(Ok(()), |(fault, _)| Err(fault)),
            (_, None) => Err(wrong(format!("{what} was expected to fail, and did not"))),
            (Self::AnyFailure, Some((fault, _))) if fault.outcome() == Outcome::Failed => Ok(()),
            (Self::AnyFailure, Some((fault, _))) => Err(fault),
            (Self::Failure(pattern), Some((fault, reason))) => match pattern.find(reason) {
                Some(_) if fault.outcome() == Outcome::Failed => Ok(()),
                // The pattern may only be meant for an instance type, say, which a lack of capacity names too.
                Some(_) if names_the_same_problem(pattern, reason) => Ok(()),
                Some(_) => {
                    Err(fault.detail("help: to expect trouble of the account's or AWS's, put its words in the pattern"))
                }
                None if fault.outcome() == Outcome::Failed => {
                    let other = wrong(format!("{what} failed for another reason than `{pattern}`: {fault}"));
                    Err(other.detail(fault.detail))
                }
                None => Err(fault),
            },
        }
    }
}

fn names_the_same_problem(pattern: &Regex, reason: &str) -> bool {
    let named = Problem::in_reason(pattern.as_str());
    named != Problem::WrongAnswer && named == Problem::in_reason(reason)
}
