//! Evaluates one state's queries on shapes, and notes those that cannot succeed.

use stepwell_asl::syntax::{Key, Part, Root};
use stepwell_asl::{Dynamic, Intrinsic, Path, Place, State, Template};

use super::origin::{Cause, Origin};
use super::shape::{Elements, Kinds, Others, Shape};
use super::variables::Variables;

pub struct Miss<'a> {
    pub place: Place<'a>,
    pub problem: Problem<'a>,
}

pub enum Problem<'a> {
    Variable(&'a str),
    Path(Mismatch<'a>),
}

pub struct Mismatch<'a> {
    /// Such as `$` or `$states.input`.
    pub root: &'static str,
    pub keys: Vec<Key<'a>>,
    /// How many of the keys match.
    pub depth: usize,
    /// What those lead to.
    pub found: Shape<'a>,
    pub effect: Effect,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Effect {
    Fails,
    /// The path has a wildcard or a filter.
    GivesEmptyArray,
    /// The path is one part of a JSONata expression.
    IsUndefined,
    /// The field of this name needs a value of this type there.
    Needs(&'static str, Kinds),
}

pub struct Reader<'a, 'b> {
    pub state: &'a State,
    pub place: &'b Place<'a>,
    pub variables: &'b Variables<'a>,
    /// The state's input, before `InputPath`.
    pub input: Shape<'a>,
    /// `$states.result` or `$states.errorOutput`.
    pub outcome: Shape<'a>,
    pub context: Shape<'a>,
    pub misses: Vec<Miss<'a>>,
}

/// Follows `keys` from `start`, one `step` at a time.
pub fn follow<'a>(
    (root, start): (&'static str, &Shape<'a>),
    keys: Vec<Key<'a>>,
    step: fn(&Shape<'a>, Key<'_>) -> Option<Shape<'a>>,
    effect: Effect,
) -> Result<Shape<'a>, Problem<'a>> {
    let mut found = start.clone();
    for depth in 0..keys.len() {
        match step(&found, keys[depth]) {
            Some(next) => found = next,
            None => return Err(Problem::Path(Mismatch { root, keys, depth, found, effect })),
        }
    }
    Ok(found)
}

impl<'a> Reader<'a, '_> {
    pub fn origin(&self, cause: Cause) -> Origin {
        Origin { state: self.state.id, cause }
    }

    pub fn note(&mut self, place: &Place<'a>, problem: Problem<'a>) {
        self.misses.push(Miss { place: place.clone(), problem });
    }

    pub fn variable(&self, name: &'a str) -> Result<Shape<'a>, Problem<'a>> {
        if self.variables.may_be_assigned(self.state.id, name) {
            Ok(Shape::Any)
        } else {
            Err(Problem::Variable(name))
        }
    }

    /// What `path` gives where `$` is `data`.
    pub fn look_up(&self, path: &'a Path, data: &Shape<'a>) -> Result<Shape<'a>, Problem<'a>> {
        let start = match path.root() {
            Root::Input => ("$", data),
            Root::Context => ("$$", &self.context),
            Root::Variable(name) => return self.variable(name),
        };
        let effect = if path.can_match_many() { Effect::GivesEmptyArray } else { Effect::Fails };
        let found = follow(start, path.leading_keys(), Shape::get, effect)?;
        Ok(if path.is_reference() { found } else { Shape::Any })
    }

    pub fn path(&mut self, path: &'a Path, data: &Shape<'a>, place: &Place<'a>) -> Shape<'a> {
        self.look_up(path, data).unwrap_or_else(|problem| {
            self.note(place, problem);
            if path.can_match_many() { Shape::Any } else { Shape::Never }
        })
    }

    fn intrinsic(&mut self, call: &'a Intrinsic, data: &Shape<'a>, place: &Place<'a>) -> Shape<'a> {
        for path in call.paths() {
            self.path(path, data, place);
        }
        Shape::Any
    }

    /// The field `name` of the object at `owner`, or its `...Path` form.
    pub fn dynamic<T>(
        &mut self,
        field: Option<&'a Dynamic<T>>,
        data: &Shape<'a>,
        owner: &Place<'a>,
        name: &'static str,
    ) {
        let place = || owner.at(&[name, &format!("{name}Path")]);
        match field {
            None | Some(Dynamic::Constant(_)) => {}
            Some(Dynamic::Path(path)) => _ = self.path(path, data, &place()),
            Some(Dynamic::Intrinsic(call)) => _ = self.intrinsic(call, data, &place()),
            Some(Dynamic::Expression(expression)) => {
                _ = self.expression(expression, &place(), Cause::Field(name))
            }
        }
    }

    /// What the template at `place` makes of `data`, or else `data` itself.
    pub fn template(
        &mut self,
        template: Option<&'a Template>,
        data: &Shape<'a>,
        place: &Place<'a>,
        cause: Cause,
    ) -> Shape<'a> {
        template.map_or_else(|| data.clone(), |template| self.part(template.root(), data, place, cause))
    }

    fn part(&mut self, part: &'a Part, data: &Shape<'a>, place: &Place<'a>, cause: Cause) -> Shape<'a> {
        let origin = self.origin(cause);
        match part {
            Part::Constant(value) => Shape::of(value, origin),
            Part::Path { path, .. } => self.path(path, data, place),
            Part::Intrinsic(call) => self.intrinsic(call, data, place),
            Part::Expression(expression) => self.expression(expression, place, cause),
            Part::Array(items) => {
                let mut shapes = Vec::new();
                for (item, place) in items.iter().zip(place.children()) {
                    shapes.push(self.part(item, data, &place, cause));
                }
                Shape::array(Elements::exactly(shapes), origin)
            }
            Part::Object { members, .. } => {
                let mut named = Vec::new();
                for ((name, member), place) in members.iter().zip(place.children()) {
                    named.push((&**name, self.part(member, data, &place, cause)));
                }
                Shape::object(named, Others::None, origin)
            }
        }
    }
}
