//! Answers that are asked for once.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::OnceCell;

/// Callers who want the same key at once share one request. An error is not kept.
pub struct Memo<T>(Mutex<HashMap<String, Arc<OnceCell<T>>>>);

impl<T> Default for Memo<T> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<T: Clone> Memo<T> {
    pub async fn get<E, F: Future<Output = Result<T, E>>>(&self, key: &str, ask: impl FnOnce() -> F) -> Result<T, E> {
        let cell = self.0.lock().entry(key.to_owned()).or_default().clone();
        cell.get_or_try_init(|| Box::pin(ask())).await.cloned()
    }
}
