from survcore.importer.predictors.leaks import Verdict as Verdict
