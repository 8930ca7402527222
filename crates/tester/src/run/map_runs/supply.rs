//! Where a Map Run's children come from: the state's data, or its mock.

use std::sync::Arc;

use stepwell_interpreter::map_run::{Feed, Item, Share, Source};
use stepwell_interpreter::{Execution, Failure, Standing, Status};
use stepwell_json::Payload;

use super::{Child, Life, MapRun};
use crate::document::{Problem, Reading};
use crate::format::{Answer, MockedChild};
use crate::run::script::unmocked;
use crate::run::{Happening, Sighting, World};

impl World<'_> {
    /// Opens an attempt of the run.
    pub(super) fn supply(&mut self, run: &mut MapRun) -> Reading<()> {
        let test = self.test;
        let (Some(state), Some(feed)) = (test.definition.machine.find(&run.plan.state), self.feed(run)?)
        else {
            return Ok(());
        };
        let (own_items, parameters, max_items) = match feed.source() {
            Ok(Source::State(items)) => (Some(items), Payload::empty_object(), None),
            Ok(Source::Reader { parameters, max_items }) => {
                (None, Payload::restore(parameters.to_string()), max_items)
            }
            Err(failure) => {
                self.end_run(run, 0, Err(failure));
                return Ok(());
            }
        };
        let time = self.watcher.trace.elapsed;
        let call = Sighting { state: state.id, items: run.items.clone(), data: parameters, time };
        self.watcher.note_call(&call);
        let mock = test.mocks.get(&state.id).or(test.shared_mocks.get(&state.id));
        let reply = mock.map(|mock| self.script.next(mock, &state.name, &call)).transpose()?.flatten();
        let (at, delay) = reply.map_or((test.at, 0), |reply| (reply.at, reply.after));

        let has_children = run.children.iter().any(|child| matches!(child.life, Life::Started { .. }));
        let children = match (reply.map(|reply| &reply.answer), &own_items) {
            (Some(Answer::Hang), _) => {
                self.endless_wait = Some((state.id, at));
                return Ok(());
            }
            (Some(Answer::End(result)), _) => {
                self.end_run(run, delay, result.clone());
                return Ok(());
            }
            (Some(Answer::Children(children)), _) => {
                Ok(children.iter().map(|child| mocked(child, self.now() + delay)).collect())
            }
            // A redrive goes on with the children that it has.
            _ if has_children => Ok(std::mem::take(&mut run.children)),
            (Some(Answer::Items(items)), _) => {
                let count = max_items.map_or(items.len(), |limit| items.len().min(limit as usize));
                self.children_of(feed, &items[..count])
            }
            (_, Some(items)) => self.children_of(feed, items),
            (_, None) => return Err(unmocked(mock, test.at, &state.name, &call, "{ items: [] }")),
        };
        match children {
            Ok(children) => {
                self.take_stock(run, children);
                self.schedule(delay, Happening::Dispatch(run.plan.id, run.attempt));
            }
            Err(failure) => self.end_run(run, delay, Err(failure)),
        }
        Ok(())
    }

    /// A feed owns a copy of the parent, which is made through its stored form, as in the engine.
    fn feed(&mut self, run: &MapRun) -> Reading<Option<Feed>> {
        let parent = &mut self.members[run.parent];
        let saved = parent.execution.save(&[]);
        for (key, part) in saved.parts {
            match part {
                Some(part) => parent.parts.insert(key, part),
                None => parent.parts.remove(&key),
            };
        }
        let (machine, start) =
            (Arc::clone(&self.test.definition.machine), Arc::clone(parent.execution.start()));
        let copy = Execution::load(machine, start, &saved.entry, parent.parts.clone().into_iter().collect());
        let copy = copy.map_err(|error| Problem::new(self.test.at, error.to_string()))?;
        Ok(Feed::new(copy, run.plan.frame, run.plan.id, self.test.limits))
    }

    fn children_of(&mut self, mut feed: Feed, items: &[Item]) -> Result<Vec<Child>, Failure> {
        let (now, mut shares) = (self.now(), Vec::new());
        for item in items {
            shares.extend(feed.push(item, now, &mut self.watcher)?);
        }
        shares.extend(feed.finish()?);
        Ok(shares.into_iter().map(|share| Child { share, life: Life::Pending }).collect())
    }

    fn take_stock(&self, run: &mut MapRun, children: Vec<Child>) {
        run.pending.clear();
        run.total_items = children.iter().map(|child| u64::from(child.share.items)).sum();
        for (position, child) in children.iter().enumerate() {
            match &child.life {
                _ if self.standing_of(child).status == Status::Succeeded => {}
                Life::Mocked(_) => run.failed_items += 1,
                Life::Pending | Life::Started { .. } => run.pending.push_back(position),
            }
        }
        run.children = children;
    }
}

fn mocked(MockedChild { input, ending }: &MockedChild, stopped_at: i64) -> Child {
    let closed = Standing { stopped_at: Some(stopped_at), ..Standing::default() };
    let standing = match ending.clone() {
        Ok(output) => Standing { status: Status::Succeeded, output: Some(output), ..closed },
        Err(failure) => Standing { status: Status::Failed, failure, ..closed },
    };
    Child { share: Share { input: input.clone(), items: 1 }, life: Life::Mocked(Box::new(standing)) }
}
