//! What a Work says of the layout. Its stamps can't tell an object that was left out on purpose from one that someone
//! removed, so the marks do.

use workgen_api::{Metadata, keys};

use crate::work::token::Token;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Marks {
    /// How many of its objects are away from their home.
    pub displaced: u32,
    /// The objects whose home it is, and that other Works hold, sorted. Every Work of a binding with a displaced object
    /// has this list, even if it is empty, since the admission policy that guards them can see only one Work at a time.
    elsewhere: Option<Box<[Token]>>,
}

impl Marks {
    /// These marks, with more objects that are held elsewhere.
    pub(crate) fn and_elsewhere(&self, objects: impl IntoIterator<Item = Token>) -> Self {
        let mut hashes: Vec<_> = self.hashes().iter().copied().chain(objects).collect();
        hashes.sort_unstable();
        Self {
            displaced: self.displaced,
            elsewhere: Some(hashes.into()),
        }
    }

    /// These marks, with more objects that are away from their home.
    pub(crate) fn and_displaced(&self, count: usize) -> Self {
        Self {
            displaced: self.displaced.saturating_add(count as u32),
            ..self.guarded()
        }
    }

    /// These marks, and at least the one that brings a Work under the guard.
    pub(crate) fn guarded(&self) -> Self {
        self.and_elsewhere([])
    }

    pub fn is_marked(&self) -> bool {
        self.displaced > 0 || self.elsewhere.is_some()
    }

    pub(crate) fn is_elsewhere(&self, object: Token) -> bool {
        self.hashes().binary_search(&object).is_ok()
    }

    pub(crate) fn count_elsewhere(&self) -> usize {
        self.hashes().len()
    }

    fn hashes(&self) -> &[Token] {
        self.elsewhere.as_deref().unwrap_or_default()
    }

    pub(crate) fn take_from(metadata: &mut Metadata) -> Self {
        let displaced = metadata
            .annotations
            .remove(keys::DISPLACED)
            .map_or(0, |count| count.parse().unwrap_or(1));
        let elsewhere = metadata
            .annotations
            .remove(keys::ELSEWHERE)
            .map(|list| Token::parse_list(&list));
        Self {
            displaced,
            elsewhere,
        }
    }

    pub(crate) fn put_into(&self, metadata: &mut Metadata) {
        if self.displaced > 0 {
            metadata
                .annotations
                .insert(keys::DISPLACED.into(), self.displaced.to_string());
        }
        if let Some(hashes) = &self.elsewhere {
            metadata
                .annotations
                .insert(keys::ELSEWHERE.into(), Token::list(hashes));
        }
    }
}
