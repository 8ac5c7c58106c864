"""The seven methods of Pinto, Carvalho and Vinga, all on one ordinary Cox model."""
