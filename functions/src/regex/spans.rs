//! Finds the groups of a simple pattern in ASCII text, a run of characters at a time. The library goes byte by byte.
//!
//! Like the library, it takes the first way to match. It gives up once it has gone back over the text a few times.

use regex_syntax::hir::{ClassUnicode, Look};

use super::Groups;
use super::tree::{Kind, Node};

/// Steps only lead forwards, so this bounds the recursion.
const MAX_STEPS: usize = 128;

enum Step {
    Literal(Vec<u8>),
    /// As many characters of a set as there are, and then fewer.
    Run {
        set: Set,
        min: usize,
        max: usize,
    },
    /// Notes the place as the start (even) or the end (odd) of a group.
    Mark(usize),
    /// Goes on, and if that fails, goes to this step instead.
    Choice(usize),
    Jump(usize),
    Start,
    End,
}

enum Set {
    All,
    AllBut(u8),
    Only(Box<[bool; 256]>),
}

impl Set {
    fn new(class: &ClassUnicode) -> Self {
        let mut members = [false; 256];
        for range in class.ranges() {
            (u32::from(range.start())..=u32::from(range.end()).min(0x7f))
                .for_each(|code| members[code as usize] = true);
        }
        match (0..0x80_u8).filter(|&byte| !members[usize::from(byte)]).collect::<Vec<_>>()[..] {
            [] => Self::All,
            [byte] => Self::AllBut(byte),
            _ => Self::Only(members.into()),
        }
    }

    /// How many of the first characters are in the set.
    #[inline]
    fn run(&self, text: &[u8]) -> usize {
        let stop = match self {
            Self::All => None,
            Self::AllBut(byte) => memchr::memchr(*byte, text),
            Self::Only(members) => text.iter().position(|&byte| !members[usize::from(byte)]),
        };
        stop.unwrap_or(text.len())
    }
}

pub struct Spans {
    steps: Vec<Step>,
    /// No literal before this step may grow, since some step leads here.
    joins_at: usize,
    marks: Vec<Option<usize>>,
}

/// The search has taken too long.
pub struct GaveUp;

struct Search<'a> {
    steps: &'a [Step],
    marks: &'a mut [Option<usize>],
    text: &'a [u8],
    /// The length of the text that `text` is the start of.
    full_len: usize,
    fuel: usize,
}

impl Spans {
    pub fn compile(tree: &Node, groups: usize) -> Option<Self> {
        let mut spans = Self { steps: Vec::new(), joins_at: 0, marks: vec![None; groups * 2] };
        spans.add(tree)?;
        (spans.steps.len() <= MAX_STEPS).then_some(spans)
    }

    /// Whether a match can begin only at the start of the text.
    pub fn is_anchored(&self) -> bool {
        matches!(self.steps.first(), Some(Step::Start))
    }

    fn add(&mut self, node: &Node) -> Option<()> {
        match &node.kind {
            Kind::Class(class) => match (class.literal(), &mut self.steps[self.joins_at..]) {
                (Some(bytes), [.., Step::Literal(earlier)]) => earlier.extend(bytes),
                (Some(bytes), _) => self.steps.push(Step::Literal(bytes)),
                (None, _) => self.steps.push(Step::Run { set: Set::new(class), min: 1, max: 1 }),
            },
            Kind::Look(Look::Start) => self.steps.push(Step::Start),
            Kind::Look(Look::End) => self.steps.push(Step::End),
            Kind::Sequence(parts) => parts.iter().try_for_each(|part| self.add(part))?,
            Kind::Group(number, body) => {
                self.steps.push(Step::Mark(number * 2));
                self.add(body)?;
                self.steps.push(Step::Mark(number * 2 + 1));
            }
            Kind::Repeat(repeat) if let Kind::Class(class) = &repeat.body.kind => {
                let max = repeat.max.map_or(usize::MAX, |max| max as usize);
                self.steps.push(Step::Run { set: Set::new(class), min: repeat.min as usize, max });
            }
            Kind::Repeat(repeat) if (repeat.min, repeat.max) == (0, Some(1)) => {
                let choice = self.placeholder();
                self.add(&repeat.body)?;
                self.lead_here(choice, Step::Choice);
            }
            Kind::Alternatives(branches) => {
                let (last, others) = branches.split_last()?;
                let mut jumps = Vec::new();
                for branch in others {
                    let choice = self.placeholder();
                    self.add(branch)?;
                    jumps.push(self.placeholder());
                    self.lead_here(choice, Step::Choice);
                }
                self.add(last)?;
                jumps.into_iter().for_each(|jump| self.lead_here(jump, Step::Jump));
            }
            _ => return None,
        }
        Some(())
    }

    fn placeholder(&mut self) -> usize {
        self.steps.push(Step::Jump(0));
        self.steps.len() - 1
    }

    fn lead_here(&mut self, placeholder: usize, step: fn(usize) -> Step) {
        self.joins_at = self.steps.len();
        self.steps[placeholder] = step(self.joins_at);
    }

    /// Whether a match begins at `start` and ends by `end`. If so, it fills `groups`.
    pub fn matches(&mut self, text: &str, start: usize, end: usize, groups: &mut Groups) -> Result<bool, GaveUp> {
        let (full_len, text) = (text.len(), &text.as_bytes()[..end]);
        if !text[start..].is_ascii() {
            return Err(GaveUp);
        }
        self.marks.fill(None);
        let fuel = 8 * (end - start) + MAX_STEPS;
        let mut search = Search { steps: &self.steps, marks: &mut self.marks, text, full_len, fuel };
        let Some(end) = search.from(0, start)? else { return Ok(false) };
        (self.marks[0], self.marks[1]) = (Some(start), Some(end));
        for (group, [start, end]) in groups.iter_mut().zip(self.marks.as_chunks().0) {
            *group = start.zip(*end).map(|(start, end)| start..end);
        }
        Ok(true)
    }
}

impl Search<'_> {
    /// Where the first match of the steps from `step` on ends, if it begins `at` that place.
    fn from(&mut self, mut step: usize, mut at: usize) -> Result<Option<usize>, GaveUp> {
        self.spend(1)?;
        while let Some(current) = self.steps.get(step) {
            let rest = &self.text[at..];
            step += 1;
            match current {
                Step::Literal(bytes) if bytes.len() <= rest.len() && bytes.iter().zip(rest).all(|(a, b)| a == b) => {
                    at += bytes.len();
                }
                Step::Run { set, min, max } => {
                    let len = set.run(&rest[..rest.len().min(*max)]);
                    self.spend(len)?;
                    if len < *min {
                        return Ok(None);
                    }
                    for len in (min + 1..=len).rev() {
                        if let Some(end) = self.from(step, at + len)? {
                            return Ok(Some(end));
                        }
                    }
                    at += min;
                }
                Step::Mark(mark) => {
                    self.marks[*mark] = Some(at);
                    let end = self.from(step, at)?;
                    self.marks[*mark] = end.map(|_| at);
                    return Ok(end);
                }
                Step::Choice(other) => match self.from(step, at)? {
                    None => step = *other,
                    end => return Ok(end),
                },
                Step::Jump(next) => step = *next,
                Step::Start if at == 0 => {}
                Step::End if at == self.full_len => {}
                Step::Literal(_) | Step::Start | Step::End => return Ok(None),
            }
        }
        Ok(Some(at))
    }

    #[inline]
    fn spend(&mut self, fuel: usize) -> Result<(), GaveUp> {
        self.fuel = self.fuel.checked_sub(fuel).ok_or(GaveUp)?;
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::super::options::Options;
    use super::super::{Regex, exact};

    #[test]
    fn matches_and_groups_are_those_of_the_exact_search() {
        let pieces =
            ["a", "b", "é", "[^a]+", ".*", "(a*)", "(b|cc)", "(?:ab)?", "([bc]{1,2})", "(c(a)?)?", "[ab]", "$"];
        let (mut rng, mut with_groups) = (fastrand::Rng::with_seed(3), 0);
        for _ in 0..600 {
            let anchor = ["", "^"][rng.usize(..2)];
            let pattern: String = (0..rng.usize(1..5)).map(|_| pieces[rng.usize(..pieces.len())]).collect();
            let mut regex = Regex::compile(&format!("{anchor}{pattern}"), Options::default()).unwrap();
            for _ in 0..30 {
                let text: String =
                    (0..rng.usize(..8)).map(|_| rng.choice("aaabbbccé".chars().collect::<Vec<_>>()).unwrap()).collect();
                let mut groups = regex.groups.clone();
                let expected = exact::find(&regex.tree, &text, 0, &mut groups).unwrap();
                assert_eq!(regex.find(&text, 0).unwrap(), expected, "{anchor}{pattern} in {text}");
                if expected.is_some() {
                    assert_eq!(regex.groups, groups, "{anchor}{pattern} in {text}");
                    with_groups += usize::from(groups.len() > 1);
                }
            }
        }
        assert!(with_groups > 1000);
    }
}
