//! What `--ignore` leaves out of a diff.

use std::{cell::RefCell, collections::BTreeSet, str::FromStr};

use globset::{GlobBuilder, GlobMatcher};
use serde_json::Value;
use workgen_core::{ObjectId, overrides::segments};

/// `KIND`, `KIND/NAME`, `FIELD`, or one of the first two with `:FIELD`.
#[derive(Clone)]
pub struct Pattern {
    objects: GlobMatcher,
    /// Of paths such as `.spec.containers.0.image`.
    fields: GlobMatcher,
    /// Without a colon, a word may name either.
    is_either: bool,
}

impl FromStr for Pattern {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let glob = |glob: &str, is_of_kinds| {
            let built = GlobBuilder::new(glob).case_insensitive(is_of_kinds).build();
            built
                .map(|glob| glob.compile_matcher())
                .map_err(|error| error.kind().to_string())
        };
        let field = |field: &str| match segments(field) {
            Ok(pointer) => glob(&format!(".{}", pointer.join(".")), false),
            Err(_) if field.starts_with('.') => glob(field, false),
            Err(_) => glob(&format!("*.{field}"), false),
        };
        if text.is_empty() {
            return Err("expected a kind or a field".into());
        }
        // The names of RBAC's objects may have colons too, but a field's path has none.
        Ok(match text.rsplit_once(':') {
            Some((objects, fields)) => Self {
                objects: glob(objects, true)?,
                fields: field(fields)?,
                is_either: false,
            },
            None => Self {
                objects: glob(text, true)?,
                fields: field(text)?,
                is_either: true,
            },
        })
    }
}

impl Pattern {
    fn names(&self, id: &ObjectId) -> bool {
        let ObjectId {
            kind,
            namespace,
            name,
            ..
        } = id;
        let spellings = [
            kind.clone(),
            format!("{kind}/{name}"),
            format!("{kind}/{namespace}/{name}"),
        ];
        spellings
            .iter()
            .any(|spelling| self.objects.is_match(spelling))
    }
}

#[derive(Default)]
pub struct Ignored {
    patterns: Vec<Pattern>,
    /// The objects of whose changes something was left out.
    affected: RefCell<BTreeSet<String>>,
}

impl Ignored {
    pub fn new(patterns: Vec<Pattern>) -> Self {
        Self {
            patterns,
            affected: RefCell::default(),
        }
    }

    pub fn affected(&self) -> usize {
        self.affected.borrow().len()
    }

    /// For an object that changes. Says whether all of it is left out.
    pub(super) fn leaves_out(&self, id: &ObjectId) -> bool {
        let is_named = self
            .patterns
            .iter()
            .any(|pattern| pattern.is_either && pattern.names(id));
        self.affected
            .borrow_mut()
            .extend(is_named.then(|| id.to_string()));
        is_named
    }

    /// Says whether that has taken out a difference.
    pub(super) fn strip(&self, id: &ObjectId, sides: [&mut Option<Value>; 2]) -> bool {
        let applying = self
            .patterns
            .iter()
            .filter(|pattern| pattern.is_either || pattern.names(id));
        let fields: Vec<_> = applying.map(|pattern| &pattern.fields).collect();
        if fields.is_empty() {
            return false;
        }
        let [before, after] = sides.map(|side| {
            let mut taken = Vec::new();
            side.iter_mut()
                .for_each(|object| take_fields(object, "", &fields, &mut taken));
            taken
        });
        self.affected
            .borrow_mut()
            .extend((before != after).then(|| id.to_string()));
        before != after
    }
}

fn take_fields(
    value: &mut Value,
    path: &str,
    globs: &[&GlobMatcher],
    taken: &mut Vec<(String, Value)>,
) {
    match value {
        Value::Array(items) => items
            .iter_mut()
            .enumerate()
            .for_each(|(at, item)| take_fields(item, &format!("{path}.{at}"), globs, taken)),
        Value::Object(fields) => fields.retain(|name, field| {
            let (path, earlier) = (format!("{path}.{name}"), taken.len());
            if globs.iter().any(|glob| glob.is_match(&path)) {
                taken.push((path, field.take()));
                return false;
            }
            take_fields(field, &path, globs, taken);
            // A map that held nothing else goes too, or its coming would show.
            taken.len() == earlier || field.as_object().is_none_or(|rest| !rest.is_empty())
        }),
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_pattern_names_kinds_objects_or_fields() {
        let labels = json!({"labels": {"helm.sh/chart": "1"}});
        let object = json!({
            "kind": "Job", "metadata": {"name": "a", "namespace": "n", "labels": labels["labels"]},
            "spec": {"pods": [{"metadata": labels}]},
        });
        let id = ObjectId::of(&object);
        for (pattern, is_left_out, labels_left) in [
            ("job", true, 2),
            ("Job/a*", true, 2),
            ("Job/n/b", false, 2),
            ("helm.sh/chart", false, 0),
            ("metadata.labels.helm.sh/*", false, 0),
            (".metadata.labels", false, 1),
            ("/metadata/labels/helm.sh~1chart", false, 1),
            ("Job:spec.pods.*.metadata", false, 1),
            ("CronJob:labels", false, 2),
        ] {
            let (ignored, mut after) = (
                Ignored::new(vec![pattern.parse().unwrap()]),
                Some(object.clone()),
            );
            ignored.strip(&id, [&mut None, &mut after]);
            let left = after.unwrap().to_string().matches("helm.sh").count();
            assert_eq!(
                (ignored.leaves_out(&id), left),
                (is_left_out, labels_left),
                "{pattern}"
            );
        }
    }
}
