//! Holds the place of a connector that can't be opened, so that the rest of a project still works.

use tablecast_core::{
    Abilities, Batches, Delivery, Destination, Error, Mode, Offer, ReadRequest, Result, Source,
    TableDelivery, TableRead, async_trait,
};

/// A source or a destination that fails with this error when it is used.
pub(crate) struct Unavailable(pub(crate) Error);

#[async_trait]
impl Source for Unavailable {
    async fn read(&self, _: ReadRequest) -> Result<Vec<TableRead>> {
        Err(self.0.clone())
    }

    async fn offers(&self, _: ReadRequest) -> Result<Option<Vec<Offer>>> {
        Err(self.0.clone())
    }

    async fn signature(&self) -> Result<Option<String>> {
        Err(self.0.clone())
    }

    async fn fingerprint(&self, _: &str) -> Result<String> {
        Err(self.0.clone())
    }

    async fn release(&self, _: ReadRequest) -> Result<()> {
        Err(self.0.clone())
    }
}

#[async_trait]
impl Destination for Unavailable {
    async fn deliver(&self, _: Delivery) -> Result<()> {
        Err(self.0.clone())
    }

    fn abilities(&self) -> Abilities {
        Abilities::new(Mode::ALL.iter().copied())
    }

    async fn fingerprint(&self) -> Result<String> {
        Err(self.0.clone())
    }

    async fn plan(&self, _: Delivery) -> Result<Vec<String>> {
        Err(self.0.clone())
    }

    async fn read_back(&self, _: &TableDelivery, _: Mode) -> Result<Option<Batches>> {
        Err(self.0.clone())
    }
}
