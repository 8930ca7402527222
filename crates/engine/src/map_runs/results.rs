//! Making a run's result: gathered for its state, or written to files in a bucket.

use stepwell_interpreter::Failure;
use stepwell_interpreter::map_run::RESULT_WRITER_FAILED;
use stepwell_map_run::{Export, MANIFEST, ResultFile, Results, Run, SERIES, Written};
use stepwell_objects::Buckets;

use super::MapRuns;
use crate::Result;
use crate::roles::RunBuckets;

impl MapRuns {
    /// Safe to repeat. The database's trouble is an error, which is waited out, while the bucket's fails the run.
    pub(super) async fn write_results(&self, run: &Run) -> Result<Result<Written, Failure>> {
        let revision = self.catalog.revision(run.plan.child.revision).await?;
        match Results::of(run, &revision.machine, self.cluster.limits().payload_bytes) {
            Results::Ready(written) => Ok(Ok(written)),
            Results::Gather(mut gathering) => {
                let mut selection = run.all_children();
                while let Some(page) = self.rosters.next_children(run.plan.id, &mut selection).await? {
                    if let Err(failure) = page.iter().try_for_each(|child| gathering.push(child)) {
                        return Ok(Err(failure));
                    }
                }
                Ok(gathering.finish())
            }
            Results::Export(export) => {
                let buckets = RunBuckets::new(&self.access, &*self.targets, &run.plan);
                let exported = self.write_files(run, *export, &buckets.buckets).await;
                exported.unwrap_or_else(|problem| Ok(Err(buckets.failure(RESULT_WRITER_FAILED, problem))))
            }
        }
    }

    /// The errors, outermost first, are the bucket's, the database's and the run's.
    async fn write_files(
        &self,
        run: &Run,
        mut export: Export,
        buckets: &Buckets,
    ) -> Result<Result<Result<Written, Failure>>, String> {
        let destination = buckets.destination(export.parameters.value(), &export.folder).await?;
        let (mut series, mut selection) =
            (SERIES.map(|stem| destination.series(stem, export.json_lines)), run.all_children());
        while let Some(page) = self.rosters.next_children(run.plan.id, &mut selection).await.transpose() {
            let page = match page {
                Ok(page) => page,
                Err(error) => return Ok(Err(error)),
            };
            for child in page {
                let (index, values) = export.entries(&child);
                for value in values {
                    series[index].push(&value).await?;
                }
            }
        }
        let mut files: [Vec<ResultFile>; 3] = Default::default();
        for (series, files) in series.into_iter().zip(&mut files) {
            let written = series.finish().await?.into_iter();
            files.extend(written.map(|file| ResultFile { key: file.key, size: file.size }));
        }
        let key =
            destination.write(MANIFEST, export.manifest(&destination.bucket_name, files).into()).await?;
        Ok(Ok(export.finish(&destination.bucket_name, &key)))
    }
}
