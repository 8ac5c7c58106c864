"""Cox models: straight, additive, stratified, Fine-Gray and imputed."""
