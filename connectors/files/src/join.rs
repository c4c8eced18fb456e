//! Makes one table of many files, whose columns are joined by name.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use arrow::{
    array::{ArrayRef, RecordBatch, UInt32Array, new_null_array},
    compute::take,
};
use futures::{StreamExt, TryStreamExt, stream};
use indexmap::IndexMap;
use itertools::Itertools;
use tablecast_core::{Column, ColumnType, Error, Part, Piece, Result, Schema};

use crate::{
    file::File,
    format::{Finding, MAX_COLUMNS, Pieces, Survey, too_many_columns},
    path_columns::PathColumn,
    reading::{Reading, TypedFile},
    typing::{Habit, Sighting, Spelling, settle},
};

const FILES_AT_ONCE: usize = 4;

/// Files whose columns are known, and whose rows are yet to be read.
pub(crate) struct Surveyed {
    files: Vec<Member>,
    reading: Arc<Reading>,
}

struct Member {
    file: File,
    survey: Survey,
    path_columns: Vec<PathColumn>,
    /// The table's name for each of its columns that it spells otherwise.
    aliases: HashMap<String, String>,
    /// For each of [`Member::columns`], once the table's types are settled.
    spellings: Vec<Spelling>,
}

/// What all the files say of one column.
#[derive(Default)]
struct Findings<'a> {
    sightings: Vec<Sighting<'a>>,
    /// Which file each sighting is of, and which of its columns.
    places: Vec<(usize, usize)>,
    stated: Option<ColumnType>,
    /// The type in a file with no rows, which counts only if nothing else does.
    fallback: Option<ColumnType>,
}

impl Surveyed {
    pub(crate) async fn new(files: Vec<File>, reading: Arc<Reading>) -> Result<Self> {
        let shared = Arc::clone(&reading);
        let survey = move |file: File| {
            let (reading, shown) = (Arc::clone(&shared), file.to_string());
            async move { Member::new(file, &reading).await.map_err(|it| it.file(shown)) }
        };
        let files = stream::iter(files).map(survey).buffered(FILES_AT_ONCE).try_collect().await?;
        Ok(Self { files, reading })
    }

    /// Whether no file has a column, and each is of a format where that only means no rows.
    pub(crate) fn has_only_no_rows(&self) -> bool {
        self.files.iter().all(|it| it.survey.columns.is_empty() && it.survey.decoder.is_some())
    }

    /// The table's columns, and a part for each file with the file's address. The columns are
    /// those of `kept`, and then the files' others in the order in which they appear.
    pub(crate) fn join(mut self, kept: Option<&Schema>) -> Result<(Schema, Vec<(String, Part)>)> {
        self.drop_flattened_objects();
        self.match_case(kept);
        let (mut columns, mut spellings) = (Vec::new(), Vec::new());
        for (name, findings) in self.findings(kept)? {
            let (ty, found) = findings.settle(name, &self.reading).map_err(|it| it.column(name))?;
            columns.push(Column::new(name, ty));
            spellings.extend(findings.places.into_iter().zip(found));
        }
        for ((file, column), spelling) in spellings {
            self.files[file].spellings[column] = spelling;
        }
        let schema = Schema::new(columns)?;
        let layout = Arc::new(Layout::new(&schema));
        let part = |member: Member| {
            let (address, layout) = (member.file.to_string(), Arc::clone(&layout));
            let (reading, shown) = (Arc::clone(&self.reading), address.clone());
            let pieces = stream::once(async move { layout.read(member, reading).await });
            (address, Part::new(pieces.try_flatten().map_err(move |error| error.file(&shown))))
        };
        Ok((schema, self.files.into_iter().map(part).collect()))
    }

    /// An object that is `null` in some rows has its members' columns, and none of its own.
    fn drop_flattened_objects(&mut self) {
        let Some(flattener) = &self.reading.flattener else { return };
        for member in self.files.iter_mut().filter(|it| it.survey.is_json) {
            member.survey.columns.retain(|(name, finding)| {
                !matches!(finding, Finding::Inferred(it) if it.is_empty())
                    || !flattener.is_object(name)
            });
            member.spellings.truncate(member.survey.columns.len() + member.path_columns.len());
        }
    }

    /// Takes a header such as `ID` for the `id` that the table or an earlier file has, unless the
    /// file's path gives that column its values.
    fn match_case(&mut self, kept: Option<&Schema>) {
        let kept = kept.map(Schema::columns).unwrap_or_default().iter().map(Column::name);
        let mut exact: HashSet<String> =
            kept.chain(self.reading.declared_names().map(String::as_str)).map(Into::into).collect();
        let mut folded: HashMap<_, _> =
            exact.iter().sorted().map(|it| (it.to_lowercase(), it.clone())).collect();
        for member in &mut self.files {
            let counts = member.survey.columns.iter().counts_by(|(name, _)| name.to_lowercase());
            for (name, _) in &member.survey.columns {
                let lower = name.to_lowercase();
                let is_header = member.survey.has_header && counts[&lower] == 1;
                let known = folded.entry(lower).or_insert_with(|| name.clone());
                let is_of_path = member.path_columns.iter().any(|it| it.name == *known);
                if is_header && known != name && !exact.contains(name) && !is_of_path {
                    self.reading.notices.say(format!("took the column `{name}` for `{known}`"));
                    member.aliases.insert(name.clone(), known.clone());
                } else {
                    exact.insert(name.clone());
                }
            }
        }
    }

    fn findings<'a>(&'a self, kept: Option<&'a Schema>) -> Result<IndexMap<&'a str, Findings<'a>>> {
        let mut columns: IndexMap<&str, Findings<'_>> = IndexMap::new();
        for column in kept.map(Schema::columns).unwrap_or_default() {
            columns.entry(column.name()).or_default().fallback = Some(column.ty().clone());
        }
        for (index, member) in self.files.iter().enumerate() {
            let (file, habit) = (&member.file, member.habit());
            for (position, (name, finding)) in member.columns().enumerate() {
                let findings = columns.entry(name).or_default();
                match finding {
                    Finding::Inferred(evidence) => {
                        findings.sightings.push(Sighting { file, habit, evidence });
                        findings.places.push((index, position));
                    }
                    Finding::Stated(ty) => {
                        let widest = widest(findings.stated.as_ref(), ty);
                        findings.stated = Some(widest.map_err(|it| it.file(file).column(name))?);
                    }
                    Finding::Unused(ty) => {
                        findings.fallback.get_or_insert_with(|| ty.clone());
                    }
                }
            }
            if columns.len() > MAX_COLUMNS {
                return Err(too_many_columns().file(file));
            }
        }
        let is_empty = kept.is_none() && self.files.iter().all(|it| it.survey.columns.is_empty());
        if let Some(first) = self.files.first().filter(|_| is_empty) {
            return Err(Error::data("the file is empty, so it has no columns")
                .file(&first.file)
                .hint("a table with no rows still needs its header"));
        }
        let mut folded = HashMap::new();
        for name in columns.keys().filter(|_| self.files.len() > 1 || kept.is_some()) {
            if let Some(other) = folded.insert(name.to_lowercase(), name) {
                self.reading
                    .notices
                    .say(format!("`{other}` and `{name}` are two columns, as case matters"));
            }
        }
        Ok(columns)
    }
}

impl Member {
    async fn new(file: File, reading: &Arc<Reading>) -> Result<Self> {
        let survey = Survey::of(&file, reading).await?;
        let path_columns = PathColumn::of(&file, &survey, reading)?;
        let spellings = vec![Spelling::default(); survey.columns.len() + path_columns.len()];
        Ok(Self { file, survey, path_columns, aliases: HashMap::new(), spellings })
    }

    /// The file's own columns, and then its path's.
    fn columns(&self) -> impl Iterator<Item = (&str, &Finding)> {
        let own = self
            .survey
            .columns
            .iter()
            .map(|(name, finding)| (self.aliases.get(name).unwrap_or(name).as_str(), finding));
        own.chain(self.path_columns.iter().map(|it| (it.name.as_str(), &it.finding)))
    }

    fn habit(&self) -> Habit {
        let evidence = self.survey.columns.iter().filter_map(|(_, finding)| match finding {
            Finding::Inferred(evidence) => Some(evidence),
            _ => None,
        });
        Habit::of(self.survey.delimiter, evidence)
    }
}

impl Findings<'_> {
    fn settle(&self, name: &str, reading: &Reading) -> Result<(ColumnType, Vec<Spelling>)> {
        let (declared, stated) = (reading.declared(name), self.stated.as_ref());
        if self.sightings.is_empty() {
            let ty = declared.or(stated).or(self.fallback.as_ref());
            return Ok((ty.cloned().unwrap_or(ColumnType::Text), Vec::new()));
        }
        let earlier = stated.or(reading.previous(name)).or(self.fallback.as_ref());
        let (ty, spellings) = settle(name, &self.sightings, earlier, reading)?;
        Ok((widest(stated.filter(|_| declared.is_none()), &ty)?, spellings))
    }
}

fn widest(earlier: Option<&ColumnType>, ty: &ColumnType) -> Result<ColumnType> {
    let earlier = earlier.unwrap_or(ty);
    earlier.widest(ty).ok_or_else(|| {
        Error::data(format!("the column is {earlier} in one file and {ty} in another"))
            .hint("read the files as two tables, or give the column one type in all of them")
    })
}

/// The table's columns, into which each file's are placed.
struct Layout {
    columns: IndexMap<String, Column>,
    arrow: arrow::datatypes::SchemaRef,
}

/// Where one of the table's columns gets its values in one file.
#[derive(Clone)]
enum Values {
    Nulls,
    Column(usize),
    Constant(ArrayRef),
}

impl Layout {
    fn new(schema: &Schema) -> Self {
        let columns = schema.columns().iter().map(|it| (it.name().to_owned(), it.clone()));
        Self { columns: columns.collect(), arrow: schema.arrow() }
    }

    async fn read(self: Arc<Self>, member: Member, reading: Arc<Reading>) -> Result<Pieces> {
        let Member { file, survey, path_columns, aliases, mut spellings } = member;
        let Some(decoder) = survey.decoder else { return Ok(stream::empty().boxed()) };
        // A file with no columns can still have rows, such as `{}`.
        let own: Vec<_> = match survey.columns.as_slice() {
            [] => self.columns.values().take(1).cloned().collect(),
            own => own
                .iter()
                .map(|(name, _)| self.columns[aliases.get(name).unwrap_or(name)].clone())
                .collect(),
        };
        let mut sources: IndexMap<_, _> =
            self.columns.keys().map(|it| (it.as_str(), Values::Nulls)).collect();
        for (index, column) in own.iter().enumerate() {
            sources[column.name()] = Values::Column(index);
        }
        for (column, spelling) in path_columns.iter().zip(spellings.split_off(survey.columns.len()))
        {
            let value = column.value(self.columns[&column.name].ty(), spelling)?;
            sources[column.name.as_str()] = Values::Constant(value);
        }
        let sources: Vec<_> = sources.into_values().collect();
        spellings.resize(own.len(), Spelling::default());
        let pieces = decoder
            .decode(TypedFile { file, schema: Schema::new(own)?, spellings, reading })
            .await?;
        let place = move |piece| match piece? {
            Piece::Rows(batch) => self.place(&batch, &sources).map(Piece::Rows),
            other => Ok(other),
        };
        Ok(pieces.map(place).boxed())
    }

    fn place(&self, batch: &RecordBatch, sources: &[Values]) -> Result<RecordBatch> {
        let rows = batch.num_rows();
        let arrays = sources.iter().zip(self.arrow.fields()).map(|(source, field)| match source {
            Values::Nulls => Ok(new_null_array(field.data_type(), rows)),
            Values::Column(index) => Ok(Arc::clone(batch.column(*index))),
            Values::Constant(value) => take(value, &UInt32Array::from_value(0, rows), None),
        });
        Ok(RecordBatch::try_new(Arc::clone(&self.arrow), arrays.collect::<Result<_, _>>()?)?)
    }
}
