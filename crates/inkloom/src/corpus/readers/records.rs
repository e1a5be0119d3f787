//! Finding the list of records that holds the text, at any depth of a JSON text.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::header::{ANSWER_NAMES, BODY_NAMES, canonical};
use super::outline::Field;
use super::shapes::Shape;
use crate::corpus::options::ReadOptions;
use crate::{Message, message};

type Path<'a> = &'a [&'a str];

/// Which records to read.
pub struct Plan<'a> {
    /// The keys that lead to them. It is empty for the outermost values.
    pub path: Path<'a>,
    pub shape: Option<&'static Shape>,
    /// The fields that flags or the shape ask for, each with that name. They may belong to a record around these.
    pub flagged: Vec<(Path<'a>, &'a str)>,
    /// Says what text is passed over.
    pub note: Option<Message>,
}

/// Every list of records, with the fields of its own.
struct Lists<'a> {
    fields: &'a [Field<'a>],
    by_path: BTreeMap<Path<'a>, Vec<&'a Field<'a>>>,
    /// Whether the whole text is one object, which is then more likely a wrapper than a record.
    is_lone_object: bool,
}

pub fn plan<'a>(fields: &'a [Field<'a>], is_lone_object: bool, options: &'a ReadOptions) -> Plan<'a> {
    let mut by_path: BTreeMap<Path, Vec<&Field>> = BTreeMap::new();
    for field in fields {
        let is_own_list = is_lone_object && field.list_depth == 0 && field.is_list;
        by_path.entry(if is_own_list { &field.path } else { field.list() }).or_default().push(field);
    }
    let lists = Lists { fields, by_path, is_lone_object };
    let asked_for = options.column_flags().find_map(|flag| lists.find(flag)).map(Field::list);
    let path = asked_for.or_else(|| lists.of_known_shape()).unwrap_or_else(|| lists.with_most_text());
    let in_reach = |flag| {
        let matching = fields.iter().filter(|field| field.is_called(flag) && path.starts_with(field.list()));
        matching.min_by_key(|field| (Reverse(field.list_depth), field.path.len())).map(|field| (&field.path[..], flag))
    };
    let shape = lists.shape(path);
    let names = options.column_flags().chain(shape.into_iter().flat_map(Shape::outer_fields).map(|name| &**name));
    Plan { path, shape, flagged: names.filter_map(in_reach).collect(), note: lists.note(path, shape) }
}

impl<'a> Field<'a> {
    fn list(&'a self) -> Path<'a> {
        &self.path[..self.list_depth]
    }

    /// A field goes by its dotted path, or any ending of that.
    fn is_called(&self, name: &str) -> bool {
        format!(".{}", canonical(&self.path.join("."))).ends_with(&format!(".{}", canonical(name)))
    }
}

impl<'a> Lists<'a> {
    fn own_fields(&self, list: Path<'a>) -> impl Iterator<Item = &'a Field<'a>> {
        self.by_path.get(list).into_iter().flatten().copied()
    }

    fn own_text(&self, list: Path<'a>) -> usize {
        self.own_fields(list).map(|field| field.text_bytes).sum()
    }

    fn text_under(&self, path: Path) -> usize {
        self.fields.iter().filter(|field| field.path.starts_with(path)).map(|field| field.text_bytes).sum()
    }

    fn shape(&self, list: Path<'a>) -> Option<&'static Shape> {
        let names: Vec<String> =
            self.own_fields(list).map(|field| canonical(&field.path[list.len()..].join("."))).collect();
        Shape::of(|wanted| names.iter().any(|name| name == wanted))
    }

    /// The outermost field of that name which recurs, unless one that does not has more text.
    fn find(&self, name: &str) -> Option<&'a Field<'a>> {
        let (recurring, single): (Vec<_>, Vec<_>) =
            self.fields.iter().filter(|field| field.is_called(name)).partition(|field| field.scalars > 1);
        let outermost = |fields: Vec<&'a Field<'a>>| {
            fields.into_iter().min_by_key(|field| (field.path.len(), Reverse(field.text_bytes)))
        };
        outermost(recurring).into_iter().chain(outermost(single)).max_by_key(|field| field.text_bytes)
    }

    fn of_known_shape(&self) -> Option<Path<'a>> {
        self.by_path.keys().copied().filter(|list| self.shape(list).is_some()).max_by_key(|list| self.own_text(list))
    }

    /// The list with the most text, unless the records around it have a fair share, or a field such as `text`.
    fn with_most_text(&self) -> Path<'a> {
        let Some(fullest) = self.by_path.keys().copied().max_by_key(|list| self.own_text(list)) else { return &[] };
        let is_body = |field: &Field| {
            let key = canonical(field.path.last().unwrap_or(&"text"));
            [BODY_NAMES, ANSWER_NAMES].iter().any(|names| names.contains(&key.as_str()))
        };
        let is_enough =
            |list: &Path<'a>| self.own_text(list) * 3 >= self.own_text(fullest) || self.own_fields(list).any(is_body);
        let mut around = (usize::from(self.is_lone_object)..fullest.len()).map(|depth| &fullest[..depth]);
        let list = around.find(is_enough).unwrap_or(fullest);
        let is_minor = self.is_lone_object && self.text_under(&list[..list.len().min(1)]) * 2 <= self.text_under(&[]);
        // Of many lists side by side, none stands for the whole.
        let is_one_of_many = self.is_lone_object && self.text_under(list) * 3 <= self.text_under(&[]);
        if is_minor || is_one_of_many { &[] } else { list }
    }

    fn note(&self, path: Path<'a>, shape: Option<&Shape>) -> Option<Message> {
        let name = path.join(".");
        let others = self.by_path.keys().copied().filter(|&other| other != path);
        if shape.is_some() {
            let other = others.filter(|other| self.shape(other).is_some()).max_by_key(|other| self.own_text(other))?;
            return Some(message!("read only the list {name:?}, and not ", (format!("{:?}", other.join(".")))));
        }
        let (outer, inner): (Vec<_>, Vec<_>) = others.partition(|other| !other.starts_with(path));
        let is_one_record = self.is_lone_object && path.is_empty();
        let inner =
            inner.into_iter().filter(|list| !is_one_record || self.own_fields(list).any(|field| field.list_depth > 0));
        if let Some(list) =
            inner.max_by_key(|list| self.own_text(list)).filter(|list| self.own_text(list) > self.own_text(path) / 4)
        {
            let field = self.own_fields(list).max_by_key(|field| field.text_bytes)?.path.join(".");
            return Some(message!("left out the text in a nested list (", column, " {field:?} reads it)"));
        }
        let has_text_beside = outer.iter().any(|list| self.own_text(list) > 0);
        has_text_beside.then(|| message!("read only the list {name:?} (", column, " reads a field beside it)"))
    }
}
