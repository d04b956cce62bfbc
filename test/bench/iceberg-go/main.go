// Compacts the path-based table db.copy, in the warehouse that the argument names, with iceberg-go's defaults.
package main

import (
	"context"
	"log"
	"os"

	"github.com/apache/iceberg-go/catalog/hadoop"
	"github.com/apache/iceberg-go/table"
	"github.com/apache/iceberg-go/table/compaction"
)

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

func main() {
	ctx := context.Background()
	catalog := must(hadoop.NewCatalog("bench", os.Args[1], nil))
	input := must(catalog.LoadTable(ctx, table.Identifier{"db", "copy"}))

	var work []table.CompactionTaskGroup
	for _, group := range must(compaction.Analyze(ctx, input, compaction.DefaultConfig())).Groups {
		work = append(work, table.CompactionTaskGroup{
			PartitionKey: group.PartitionKey, Tasks: group.Tasks, TotalSizeBytes: group.TotalSizeBytes,
		})
	}

	transaction := input.NewTransaction()
	must(transaction.RewriteDataFiles(ctx, work, table.RewriteDataFilesOptions{}))
	must(transaction.Commit(ctx))
}
