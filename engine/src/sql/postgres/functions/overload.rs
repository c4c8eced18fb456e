//! One signature of a function or an operator, with the code that computes it.

use tablecast_core::{
    Error, Result,
    arrow::array::{Array, ArrayRef},
};

use super::scalar::{Input, Output, Reader};
use crate::sql::postgres::types::{Kind, Type};

/// What a parameter takes, or a function gives.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Slot {
    /// This kind, in any of its carriers. An argument is cast to it as Postgres would.
    Of(Kind),
    /// Any type, as it is.
    Any,
    /// The one type that holds every `Element` argument, and the elements of every `Array`.
    Element,
    /// An array of that type.
    Array,
}

pub(crate) struct Overload {
    /// Its name, or an operator's symbol. `cast` and `key` are ours: see [`super::cast`] and
    /// [`super::key`].
    pub name: &'static str,
    pub parameters: Vec<Slot>,
    /// Whether the last parameter may come any number of times, or not at all.
    pub variadic: bool,
    pub result: Slot,
    pub run: Run,
}

type Run = fn(&Call) -> Result<ArrayRef>;

impl Overload {
    pub fn new(
        name: &'static str,
        parameters: impl Into<Vec<Slot>>,
        result: Slot,
        run: Run,
    ) -> Self {
        Self { name, parameters: parameters.into(), variadic: false, result, run }
    }

    /// For [`function!`]. Each of its many uses would otherwise have its own code to build slots.
    #[inline(never)]
    pub fn of_kinds(
        name: &'static str,
        parameters: &[fn() -> Kind],
        result: fn() -> Kind,
        run: Run,
    ) -> Self {
        let parameters: Vec<_> = parameters.iter().map(|kind| Slot::Of(kind())).collect();
        Self::new(name, parameters, Slot::Of(result()), run)
    }

    pub fn variadic(self) -> Self {
        Self { variadic: true, ..self }
    }
}

/// An overload's arguments for one batch.
pub(crate) struct Call<'a> {
    /// Each has a value for every row, or a single one for all rows.
    pub arguments: &'a [ArrayRef],
    pub types: &'a [Type],
    pub result: &'a Type,
    pub rows: usize,
}

impl<'a> Call<'a> {
    /// Reads an argument by row. A constant is decoded once.
    pub fn reader<T: Input<'a>>(&self, place: usize) -> Result<Reader<'a, Option<T>>> {
        let array =
            self.arguments.get(place).ok_or_else(|| Error::bug("an argument is missing"))?;
        let read = T::nullable_reader(array)?;
        if array.len() == self.rows {
            return Ok(read);
        }
        let constant = read(0);
        Ok(Box::new(move |_| constant.clone()))
    }

    /// A result of one value for each row.
    pub fn by_row<T: Output>(
        &self,
        value: impl FnMut(usize) -> Result<Option<T>>,
    ) -> Result<ArrayRef> {
        T::array((0..self.rows).map(value).collect::<Result<_>>()?, &self.result.carrier)
    }
}

/// An [`Overload`] from a closure on one row's values, whose types give its signature.
///
/// ```text
/// function!("left", |text: &str, count: i64| -> &str { left(text, count) })
/// ```
///
/// The body may fail with `?`. A NULL argument gives NULL, unless its parameter is an `Option`, and
/// so does a result of `None`.
macro_rules! function {
    ($name:expr, |$($argument:ident: $input:ty),+| -> $output:ty $body:block) => {{
        use $crate::sql::postgres::functions::{Input, Output, Overload, batch_size};
        Overload::of_kinds(
            $name,
            &[$(<$input as Input>::kind),+],
            <$output as Output>::kind,
            |call| {
                let mut places = 0..;
                $(let $argument = call.reader::<$input>(places.next().unwrap_or_default())?;)+
                let (mut values, mut size) = (Vec::with_capacity(call.rows), 0);
                for row in 0..call.rows {
                    $(let Some($argument) = $argument(row)? else {
                        values.push(None);
                        continue;
                    };)+
                    let value: $output = $body;
                    size = batch_size(size + Output::size(&value))?;
                    values.push(Some(value));
                }
                Output::array(values, &call.result.carrier)
            },
        )
    }};
}
pub(crate) use function;
