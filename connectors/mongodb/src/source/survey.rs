//! What the fields of some documents hold, and the columns that follow from that.

use indexmap::{IndexMap, IndexSet};
use mongodb::bson::{
    RawBsonRef, RawDocument,
    raw::RawElement,
    spec::{BinarySubtype, ElementType},
};
use tablecast_core::{Column, ColumnType, Error, Result, Schema, TableRequest, Unit};

use crate::values::{DATE_RANGE, Decimal, Dialect, Form, ID, any_column, object_id_column};

/// More than this many fields are data in the place of names.
const MAX_COLUMNS: usize = 4096;

const DECIMAL_DIGITS: i32 = 38;

/// Every document's top-level fields, in the order in which they first came.
#[derive(Default)]
pub(super) struct Survey {
    fields: IndexMap<String, Field>,
    documents: u64,
}

/// What is known of a table before its documents are.
pub(super) struct Hints<'a> {
    pub request: &'a TableRequest,
    /// The columns of the last read.
    pub previous: Option<&'a Schema>,
    /// The table that a delivery wrote the collection from.
    pub delivered: Option<&'a Schema>,
    /// Whether no two documents have the same `_id`, which isn't so in a view.
    pub has_key: bool,
}

impl Survey {
    pub fn add(&mut self, document: &RawDocument) -> Result<()> {
        self.documents += 1;
        let mut next = 0;
        for element in document.iter_elements() {
            let element = element?;
            let name = element.key().as_str();
            // Most documents have their fields in one order.
            let is_next = self.fields.get_index(next).is_some_and(|(known, _)| known == name);
            let at = if is_next { next } else { self.place_of(name)? };
            let added = self.fields[at].add(&element, self.documents);
            added.map_err(|error| error.column(name).row(self.documents))?;
            next = at + 1;
        }
        Ok(())
    }

    fn place_of(&mut self, name: &str) -> Result<usize> {
        match self.fields.get_index_of(name) {
            Some(at) => Ok(at),
            None if self.fields.len() < MAX_COLUMNS => {
                Ok(self.fields.insert_full(name.to_owned(), Field::default()).0)
            }
            None => {
                Err(Error::data(format!("its documents have over {MAX_COLUMNS} fields in all"))
                    .hint(
                        "select a view that puts them in one, as with `$project: {all: '$$ROOT'}`",
                    ))
            }
        }
    }

    /// Columns that hold every value exactly. Those that were known keep their order.
    pub fn schema(&self, hints: &Hints<'_>) -> Result<Schema> {
        let known = [hints.delivered, hints.previous, hints.request.declared()];
        let known = known.into_iter().flatten().flat_map(Schema::columns).map(Column::name);
        let mut names: IndexSet<_> = known.chain(self.fields.keys().map(String::as_str)).collect();
        let key = match hints.delivered {
            Some(delivered) => {
                // A delivery made it up, or made it of the key.
                names.retain(|name| *name != ID || delivered.column(ID).is_some());
                delivered.key().to_vec()
            }
            None if hints.has_key => vec![ID.to_owned()],
            None => Vec::new(),
        };
        if names.is_empty() || key == [ID] {
            names.insert(ID);
        }
        let columns = names.iter().map(|name| self.column(name, hints));
        Schema::new(columns.collect::<Result<Vec<_>>>()?)?.with_key(key)
    }

    fn column(&self, name: &str, hints: &Hints<'_>) -> Result<Column> {
        let field = self.fields.get(name).copied().unwrap_or_default();
        let declared = hints.request.declared().and_then(|it| it.column(name)).map(Column::ty);
        let wanted = declared.or(hints.request.column_types().get(name));
        let delivered = hints.delivered.and_then(|it| it.column(name)).map(|column| {
            column.clone().with_nullable(column.nullable() || field.values < self.documents)
        });
        let previous = hints.previous.and_then(|it| it.column(name)).map(|column| {
            let is_ours =
                matches!(Form::of(column), Form::ObjectId | Form::Json(Dialect::Extended));
            if is_ours { column.clone().with_nullable(true) } else { typed(name, column.ty()) }
        });
        let mut known =
            [delivered, previous, wanted.map(|ty| typed(name, ty))].into_iter().flatten();
        let kept = known.find(|it| wanted.is_none_or(|ty| ty == it.ty()) && field.fits(it));
        let column = kept.unwrap_or_else(|| field.narrowest(name));
        // Any other declared type is converted to afterwards, exactly or not at all.
        let is_mixed = matches!(Form::of(&column), Form::Json(_));
        if wanted == Some(&ColumnType::Text) && is_mixed && field.has(!OTHER) {
            return Err(Error::data("it has values of several types, which text can't tell apart")
                .column(name)
                .hint("declare it as `json`, or leave its type out"));
        }
        Ok(column)
    }
}

fn typed(name: &str, ty: &ColumnType) -> Column {
    match ty {
        ColumnType::Json => any_column(name, ColumnType::Json),
        _ => Column::new(name, ty.clone()),
    }
}

/// A set of kinds of value.
type Kinds = u16;

const BOOLEAN: Kinds = 1;
const INT32: Kinds = 1 << 1;
const INT64: Kinds = 1 << 2;
const DOUBLE: Kinds = 1 << 3;
const DECIMAL: Kinds = 1 << 4;
/// A Decimal128 that is NaN or infinite.
const SPECIAL_DECIMAL: Kinds = 1 << 5;
const STRING: Kinds = 1 << 6;
const OBJECT_ID: Kinds = 1 << 7;
const DATE: Kinds = 1 << 8;
const BYTES: Kinds = 1 << 9;
const UUID: Kinds = 1 << 10;
/// What only JSON holds.
const OTHER: Kinds = 1 << 11;
const INTEGER: Kinds = INT32 | INT64;

/// The values of one field.
#[derive(Clone, Copy, Default)]
struct Field {
    kinds: Kinds,
    /// How many aren't null.
    values: u64,
    last_document: u64,
    /// The bounds of its integers and zero.
    least: i64,
    greatest: i64,
    /// The most digits of its decimals before and after the point.
    whole_digits: i32,
    scale: i32,
}

impl Field {
    fn add(&mut self, element: &RawElement<'_>, document: u64) -> Result<()> {
        if std::mem::replace(&mut self.last_document, document) == document {
            return Err(Error::data("a document has this field twice")
                .hint("write the document again with one of the two"));
        }
        self.kinds |= match element.element_type() {
            ElementType::Null => return Ok(()),
            // Its text is checked once, when it is decoded.
            ElementType::String => STRING,
            _ => self.measure(element.value()?),
        };
        self.values += 1;
        Ok(())
    }

    fn measure(&mut self, value: RawBsonRef<'_>) -> Kinds {
        let mut integer = |it: i64, kind| {
            (self.least, self.greatest) = (self.least.min(it), self.greatest.max(it));
            kind
        };
        match value {
            RawBsonRef::Boolean(_) => BOOLEAN,
            RawBsonRef::Int32(it) => integer(it.into(), INT32),
            RawBsonRef::Int64(it) => integer(it, INT64),
            RawBsonRef::Double(_) => DOUBLE,
            RawBsonRef::Decimal128(it) => {
                let Some((whole, scale)) = Decimal::from(it).digits() else {
                    return SPECIAL_DECIMAL;
                };
                (self.whole_digits, self.scale) =
                    (self.whole_digits.max(whole), self.scale.max(scale));
                DECIMAL
            }
            RawBsonRef::ObjectId(_) => OBJECT_ID,
            RawBsonRef::DateTime(it) if DATE_RANGE.contains(&it.timestamp_millis()) => DATE,
            RawBsonRef::Binary(it) => match (it.subtype, it.bytes.len()) {
                (BinarySubtype::Generic, _) => BYTES,
                (BinarySubtype::Uuid, 16) => UUID,
                _ => OTHER,
            },
            _ => OTHER,
        }
    }

    fn has(&self, kinds: Kinds) -> bool {
        self.kinds & kinds != 0
    }

    fn fits(&self, column: &Column) -> bool {
        let only = |kinds: Kinds| !self.has(!kinds);
        let within = |(least, greatest): (i128, i128)| {
            least <= self.least.into() && i128::from(self.greatest) <= greatest
        };
        match (Form::of(column), column.ty()) {
            (Form::Boolean, _) => only(BOOLEAN),
            (Form::Int32 | Form::Int64, ty) => {
                only(INTEGER) && ty.integer_range().is_some_and(within)
            }
            (Form::Double, _) => only(INTEGER | DOUBLE) && within((-(1 << 53), 1 << 53)),
            (Form::Decimal, &ColumnType::Decimal { precision, scale }) => {
                let whole = precision - scale;
                let greatest = 10_i128.pow(whole.into()) - 1;
                only(INTEGER | DECIMAL)
                    && within((-greatest, greatest))
                    && self.whole_digits <= whole.into()
                    && self.scale <= scale.into()
            }
            (Form::Decimal, _) => only(INTEGER | DECIMAL | SPECIAL_DECIMAL),
            (Form::String, _) => only(STRING),
            (Form::ObjectId, _) => only(OBJECT_ID),
            (Form::Date, _) => only(DATE),
            (Form::Binary, _) => only(BYTES),
            (Form::Uuid, _) => only(UUID),
            (Form::Json(_), _) => true,
        }
    }

    fn narrowest(&self, name: &str) -> Column {
        use ColumnType as Type;
        let plain = |ty| Column::new(name, ty);
        let column = match self.kinds {
            0 if name == ID => object_id_column(name),
            0 | STRING => plain(Type::Text),
            OBJECT_ID => object_id_column(name),
            BOOLEAN => plain(Type::Boolean),
            DATE => plain(Type::Instant(Unit::Micro)),
            BYTES => plain(Type::Bytes),
            UUID => plain(Type::Uuid),
            INT32 => plain(Type::Int32),
            INT64 | INTEGER => plain(Type::Int64),
            _ if self.has(DOUBLE) => plain(Type::Float64),
            _ => {
                let scale = self.scale.min(DECIMAL_DIGITS) as u8;
                let decimal = plain(Type::Decimal { precision: DECIMAL_DIGITS as u8, scale });
                if self.fits(&decimal) { decimal } else { plain(Type::WideDecimal(None)) }
            }
        };
        match (self.fits(&column), name) {
            (true, _) => column,
            // As JSON, two keys would be equal that differ only in the order of their fields.
            (false, ID) => any_column(name, Type::Opaque),
            (false, _) => any_column(name, Type::Json),
        }
    }
}
