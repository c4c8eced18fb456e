//! Lets a plain async function or closure be a function's body.

use std::{
    collections::VecDeque,
    sync::{Arc, Mutex, PoisonError},
};

use datafusion::{arrow::array::RecordBatch, prelude::DataFrame};
use futures::{FutureExt, future::BoxFuture};
use tablecast_core::{Error, Result};

use super::{Changes, Context, Edits};

/// An async function that can be a body.
///
/// It takes an [`Argument`] for each input, in order, and may take a [`Context`] anywhere among
/// them. It returns a [`Result`] of [`Outputs`]. A closure may keep state from one run to the next.
///
/// This trait and those three are not for other crates to implement.
#[diagnostic::on_unimplemented(
    message = "`{Self}` can't be the body of a Tablecast function",
    label = "not a body",
    note = "a body is an `async fn` of up to 12 arguments, each a `DataFrame`, an `Option<DataFrame>`, a `Vec<DataFrame>`, `Changes` or a `Context`",
    note = "it returns `tablecast::Result` of a `DataFrame`, a `RecordBatch`, `Edits`, an `Option` of one, or a tuple of those",
    note = "whatever it holds across an `.await` must be `Send`"
)]
pub trait Body<Arguments>: Send + 'static {
    #[doc(hidden)]
    fn signature() -> (Vec<Wants>, usize);

    #[doc(hidden)]
    fn call(
        &mut self,
        frames: Frames,
        context: Context,
    ) -> BoxFuture<'static, Result<Vec<Option<Returned>>>>;
}

/// What a body can take.
///
/// | type | is |
/// |---|---|
/// | `DataFrame` | a table. The body waits until it has been produced |
/// | `Option<DataFrame>` | a table that may never have been produced |
/// | `Vec<DataFrame>` | a range of versions, oldest first |
/// | [`Changes`] | the old and new rows of a `TABLE@CHANGES` |
/// | [`Context`] | the time, saved state and SQL session |
pub trait Argument: Sized {
    #[doc(hidden)]
    const WANTS: Option<Wants>;

    #[doc(hidden)]
    fn take(frames: &mut Frames, context: &Context) -> Result<Self>;
}

/// One table that a body returns: a `DataFrame`, a `RecordBatch`, [`Edits`], or an `Option` of one, in
/// which `None` means that nothing is new.
pub trait Output {
    #[doc(hidden)]
    fn into_frame(self, context: &Context) -> Result<Option<Returned>>;
}

/// All that a body returns: one [`Output`], or a tuple of them.
pub trait Outputs {
    #[doc(hidden)]
    const COUNT: usize;

    #[doc(hidden)]
    fn into_frames(self, context: &Context) -> Result<Vec<Option<Returned>>>;
}

/// How many versions of its input an argument takes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Wants {
    One,
    Optional,
    Many,
    /// The old rows, and the new.
    Changes,
}

/// One table that a body has returned. With `deletes`, its rows are edits.
pub struct Returned {
    pub rows: DataFrame,
    pub deletes: Option<DataFrame>,
}

impl From<DataFrame> for Returned {
    fn from(rows: DataFrame) -> Self {
        Self { rows, deletes: None }
    }
}

/// The versions of each input, in the inputs' order.
pub type Frames = VecDeque<Vec<DataFrame>>;

impl Argument for Vec<DataFrame> {
    const WANTS: Option<Wants> = Some(Wants::Many);

    fn take(frames: &mut Frames, _: &Context) -> Result<Self> {
        frames.pop_front().ok_or_else(|| Error::bug("the body has more arguments than inputs"))
    }
}

impl Argument for Option<DataFrame> {
    const WANTS: Option<Wants> = Some(Wants::Optional);

    fn take(frames: &mut Frames, context: &Context) -> Result<Self> {
        Ok(Vec::take(frames, context)?.pop())
    }
}

impl Argument for DataFrame {
    const WANTS: Option<Wants> = Some(Wants::One);

    fn take(frames: &mut Frames, context: &Context) -> Result<Self> {
        <Option<Self> as Argument>::take(frames, context)?.ok_or_else(|| {
            Error::config("one of the body's tables has nothing to give in this run")
                .hint("take it as an `Option<DataFrame>`")
        })
    }
}

impl Argument for Changes {
    const WANTS: Option<Wants> = Some(Wants::Changes);

    fn take(frames: &mut Frames, context: &Context) -> Result<Self> {
        let [old, new] = <[_; 2]>::try_from(Vec::take(frames, context)?)
            .map_err(|_| Error::config("only a function that reads tables can take `Changes`"))?;
        Ok(Self { old, new })
    }
}

impl Argument for Context {
    const WANTS: Option<Wants> = None;

    fn take(_: &mut Frames, context: &Context) -> Result<Self> {
        Ok(context.clone())
    }
}

impl Output for DataFrame {
    fn into_frame(self, _: &Context) -> Result<Option<Returned>> {
        Ok(Some(self.into()))
    }
}

impl Output for Edits {
    fn into_frame(self, _: &Context) -> Result<Option<Returned>> {
        Ok(Some(Returned { rows: self.upserts, deletes: Some(self.deletes) }))
    }
}

impl Output for RecordBatch {
    fn into_frame(self, context: &Context) -> Result<Option<Returned>> {
        Ok(Some(context.session().read_batch(self)?.into()))
    }
}

impl<T: Output> Output for Option<T> {
    fn into_frame(self, context: &Context) -> Result<Option<Returned>> {
        self.map_or(Ok(None), |output| output.into_frame(context))
    }
}

impl<T: Output> Outputs for T {
    const COUNT: usize = 1;

    fn into_frames(self, context: &Context) -> Result<Vec<Option<Returned>>> {
        Ok(vec![self.into_frame(context)?])
    }
}

/// Implements `Body` and `Outputs` for these type parameters, and then for one fewer.
macro_rules! tuples {
    () => {
        tuples!(@body);
    };
    ($first:ident $($rest:ident)*) => {
        tuples!(@body $first $($rest)*);
        tuples!(@outputs $first $($rest)*);
        tuples!($($rest)*);
    };
    (@outputs $($T:ident)+) => {
        impl<$($T: Output),+> Outputs for ($($T,)+) {
            const COUNT: usize = [$(stringify!($T)),+].len();

            #[expect(non_snake_case)]
            fn into_frames(self, context: &Context) -> Result<Vec<Option<Returned>>> {
                let ($($T,)+) = self;
                Ok(vec![$($T.into_frame(context)?),+])
            }
        }
    };
    (@body $($T:ident)*) => {
        impl<Function, Running, Tables, $($T: Argument),*> Body<($($T,)*)> for Function
        where
            Function: FnMut($($T),*) -> Running + Send + 'static,
            Running: Future<Output = Result<Tables>> + Send + 'static,
            Tables: Outputs,
        {
            fn signature() -> (Vec<Wants>, usize) {
                let wants: &[Option<Wants>] = &[$($T::WANTS),*];
                (wants.iter().flatten().copied().collect(), Tables::COUNT)
            }

            #[allow(unused_mut, unused_variables, reason = "a body may have no arguments")]
            fn call(&mut self, mut frames: Frames, context: Context) -> BoxFuture<'static, Result<Vec<Option<Returned>>>> {
                let mut start = || Ok::<_, Error>(self($($T::take(&mut frames, &context)?),*));
                let running = start();
                async move { running?.await?.into_frames(&context) }.boxed()
            }
        }
    };
}
tuples!(A B C D E F G H I J K L);

type Call =
    dyn Fn(Frames, Context) -> BoxFuture<'static, Result<Vec<Option<Returned>>>> + Send + Sync;

/// A body with its types erased.
#[derive(Clone)]
pub(crate) struct RustBody {
    /// Its name in Rust. A closure has none.
    pub name: Option<&'static str>,
    pub wants: Vec<Wants>,
    pub outputs: usize,
    pub call: Arc<Call>,
}

impl RustBody {
    pub fn new<Arguments, B: Body<Arguments>>(body: B) -> Self {
        let path = std::any::type_name::<B>().split('<').next().unwrap_or_default();
        let is_word = |name: &&str| name.chars().all(|c| c.is_alphanumeric() || c == '_');
        let is_closure = std::any::type_name::<B>().ends_with('}');
        let name = path.rsplit("::").next().filter(is_word).filter(|_| !is_closure);
        let (wants, outputs) = B::signature();
        let body = Mutex::new(body);
        let call = move |frames, context| {
            body.lock().unwrap_or_else(PoisonError::into_inner).call(frames, context)
        };
        Self { name, wants, outputs, call: Arc::new(call) }
    }
}
