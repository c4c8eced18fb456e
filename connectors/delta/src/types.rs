//! Column types as Delta's, and back.
//!
//! A type that Delta lacks is stored as one that holds its values, and its field's metadata says
//! which it was.

use arrow::array::{ArrayRef, RecordBatch, new_null_array};
use delta_kernel::schema::{
    ArrayType, DataType, MapType, MetadataValue, PrimitiveType, StructField, StructType,
};
use itertools::Itertools;
use tablecast_core::{Column, ColumnType, Error, Result, Schema, Unit, cast};

use crate::blocking::explain;

/// The key in a field's metadata of the type that it stands for.
pub(crate) const ORIGINAL_TYPE: &str = "tablecast.type";

/// The type that values are stored as. Each of these is one of Delta's.
pub(crate) fn stored(ty: &ColumnType) -> ColumnType {
    use ColumnType::*;
    match ty {
        Boolean | Int8 | Int16 | Int32 | Int64 | Float32 | Float64 => ty.clone(),
        Decimal { .. } | Bytes | Date => ty.clone(),
        UInt8 => Int16,
        UInt16 => Int32,
        UInt32 => Int64,
        UInt64 => ColumnType::decimal(20, 0),
        Timestamp(_) => Timestamp(Unit::Micro),
        Instant(_) => Instant(Unit::Micro),
        List(item) => List(stored(item).into()),
        Struct(fields) => Struct(fields.iter().map(|it| (it.0.clone(), stored(&it.1))).collect()),
        Map(key, value) => Map(stored(key).into(), stored(value).into()),
        _ => Text,
    }
}

/// A new field for a column.
pub(crate) fn field(column: &Column) -> Result<StructField> {
    let ty = stored(column.ty());
    let data_type = data_type(&ty).map_err(|error| error.column(column.name()))?;
    let original = (ty != *column.ty()).then(|| (ORIGINAL_TYPE, column.ty().to_string()));
    Ok(StructField::nullable(column.name(), data_type).with_metadata(original))
}

/// Fields as a struct. Delta ignores the case of their names.
pub(crate) fn struct_of(fields: Vec<StructField>) -> Result<StructType> {
    if let Some(twice) = fields.iter().duplicates_by(|it| it.name.to_lowercase()).next() {
        return Err(Error::config(format!(
            "Delta Lake takes `{}` for another name that differs only by case",
            twice.name
        ))
        .hint("rename one of the two"));
    }
    StructType::try_new(fields).map_err(explain)
}

fn data_type(stored: &ColumnType) -> Result<DataType> {
    use ColumnType::*;
    Ok(match stored {
        Boolean => DataType::BOOLEAN,
        Int8 => DataType::BYTE,
        Int16 => DataType::SHORT,
        Int32 => DataType::INTEGER,
        Int64 => DataType::LONG,
        Float32 => DataType::FLOAT,
        Float64 => DataType::DOUBLE,
        Decimal { precision, scale } => DataType::decimal(*precision, *scale).map_err(explain)?,
        Bytes => DataType::BINARY,
        Date => DataType::DATE,
        Timestamp(_) => DataType::TIMESTAMP_NTZ,
        Instant(_) => DataType::TIMESTAMP,
        List(item) => ArrayType::new(data_type(item)?, true).into(),
        Map(key, value) => MapType::new(data_type(key)?, data_type(value)?, true).into(),
        Struct(fields) => {
            let field = |(name, ty): &(String, _)| Ok(StructField::nullable(name, data_type(ty)?));
            struct_of(fields.iter().map(field).collect::<Result<_>>()?)?.into()
        }
        _ => DataType::STRING,
    })
}

/// A table's columns, as they are stored.
pub(crate) fn stored_schema(fields: &StructType) -> Result<Schema> {
    let column = |field: &StructField| {
        let ty = column_type(&field.data_type).map_err(|error| error.column(&field.name))?;
        Ok(Column::new(&field.name, ty).with_nullable(field.nullable))
    };
    Schema::new(fields.fields().map(column).collect::<Result<Vec<_>>>()?)
}

/// A table's columns, with the types that they were written from.
pub(crate) fn original_schema(fields: &StructType) -> Result<Schema> {
    let original = |(column, field): (&Column, &StructField)| {
        let ty = match field.metadata.get(ORIGINAL_TYPE) {
            Some(MetadataValue::String(ty)) => ty.parse().ok(),
            _ => None,
        };
        let ty = ty.filter(|it| stored(it) == *column.ty()).unwrap_or_else(|| column.ty().clone());
        Column::new(column.name(), ty).with_nullable(column.nullable())
    };
    Schema::new(stored_schema(fields)?.columns().iter().zip(fields.fields()).map(original))
}

fn column_type(data_type: &DataType) -> Result<ColumnType> {
    use {ColumnType::*, PrimitiveType as Delta};
    let unknown = || {
        Error::config(format!("no column type holds Delta Lake's {data_type}"))
            .hint("write a copy of the table in which the column is text")
    };
    Ok(match data_type {
        DataType::Primitive(primitive) => match primitive {
            Delta::String | Delta::Void => Text,
            Delta::Long => Int64,
            Delta::Integer => Int32,
            Delta::Short => Int16,
            Delta::Byte => Int8,
            Delta::Float => Float32,
            Delta::Double => Float64,
            Delta::Boolean => Boolean,
            Delta::Binary => Bytes,
            Delta::Date => Date,
            Delta::Timestamp => Instant(Unit::Micro),
            Delta::TimestampNtz => Timestamp(Unit::Micro),
            Delta::Decimal(it) => Decimal { precision: it.precision(), scale: it.scale() },
            _ => return Err(unknown()),
        },
        DataType::Array(array) => List(column_type(&array.element_type)?.into()),
        DataType::Map(map) => {
            Map(column_type(&map.key_type)?.into(), column_type(&map.value_type)?.into())
        }
        DataType::Struct(fields) if fields.num_fields() > 0 => {
            let field = |it: &StructField| Ok((it.name.clone(), column_type(&it.data_type)?));
            Struct(fields.fields().map(field).collect::<Result<_>>()?)
        }
        _ => return Err(unknown()),
    })
}

/// A batch as other columns, which are matched by name. Those that it lacks are NULL, and a value
/// that would change is an error.
pub(crate) fn convert(batch: &RecordBatch, from: &Schema, to: &Schema) -> Result<RecordBatch> {
    let array = |column: &Column| -> Result<ArrayRef> {
        let Some(index) = from.index_of(column.name()) else {
            return Ok(new_null_array(&column.ty().arrow(), batch.num_rows()));
        };
        cast(batch.column(index), from.columns()[index].ty(), column.ty())
            .map_err(|error| error.column(column.name()))
    };
    Ok(RecordBatch::try_new(to.arrow(), to.columns().iter().map(array).try_collect()?)?)
}
